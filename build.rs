//! Generates the gRPC code with protox, so that no `protoc` is needed, and sets the link order.

use std::env::{VarError, var};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    order_functions()?;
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

/// Puts the functions that an exporter on a node runs side by side, so that fewer pages are resident.
fn order_functions() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed=packaging/hot-functions.ld");
    if var("PROFILE")? == "release" && var("TARGET")?.contains("linux-gnu") {
        let root = var("CARGO_MANIFEST_DIR")?;
        println!("cargo::rustc-link-arg-bins=-T{root}/packaging/hot-functions.ld");
    }
    Ok(())
}
