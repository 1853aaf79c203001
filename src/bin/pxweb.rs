fn main() -> std::process::ExitCode {
    pxweb::main()
}
