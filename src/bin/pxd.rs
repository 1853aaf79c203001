fn main() -> std::process::ExitCode {
    pxd::main()
}
