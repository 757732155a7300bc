//! Generates the gRPC code with protox, so that no `protoc` is needed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(
        ["flower.proto", "kubelet.proto", "manta.proto", "tensorboard.proto"],
        ["proto"],
    )?;
    tonic_prost_build::configure()
        .generate_default_stubs(true)
        .boxed(".tensorboard.Value.tensor")
        .skip_debug([".core.user_services.Jwt"])
        .compile_fds(descriptors)?;
    Ok(())
}
