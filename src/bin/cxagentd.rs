fn main() -> std::process::ExitCode {
    cxagent_daemon::main()
}
