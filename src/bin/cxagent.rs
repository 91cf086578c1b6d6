//! The command-line client.

fn main() -> std::process::ExitCode {
    cxagent_client::main()
}
