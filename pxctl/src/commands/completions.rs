use clap_complete::Shell;
use px_proto::Result;
use px_ui::report::Report;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl completions bash > ~/.local/share/bash-completion/completions/pxctl
  pxctl completions zsh > ~/.zfunc/_pxctl
  pxctl completions fish > ~/.config/fish/completions/pxctl.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut pxctl: clap::Command) -> Result<Report> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut pxctl, "pxctl", &mut script);
        let script = String::from_utf8_lossy(&script);
        Report::new(serde_json::json!({ "script": script }), script)
    }
}
