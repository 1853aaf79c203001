fn main() -> std::process::ExitCode {
    pxctl::main()
}
