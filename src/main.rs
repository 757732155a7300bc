fn main() -> std::process::ExitCode {
    swarmscope::main()
}
