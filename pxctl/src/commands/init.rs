use px_client::Client;
use px_proto::method::RepoInit;
use px_proto::{InitParams, Initialised, Result};
use px_ui::exit;
use px_ui::render::{indent, plural};
use px_ui::report::Report;
use px_ui::terminal::{self, Screen, Stream};

/// Write .px/verify.toml from what is in the tree, and try it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl init\n  pxctl init --force --known-failures")]
pub struct Init {
    /// Replace the file that is there
    #[arg(long)]
    force: bool,
    /// List the tests that fail today, so that they do not block a pass
    #[arg(long)]
    known_failures: bool,
}

impl Init {
    pub async fn run(self) -> Result<Report> {
        let params = InitParams { cwd: px_ui::input::cwd()?, force: self.force, known_failures: self.known_failures };
        let client = Client::open().await?;
        let mut done = initialise(&client, params.clone()).await?;
        let mut listed = self.known_failures;
        if !listed && !done.failing.is_empty() && terminal::is_interactive() {
            Stream::Err.say(format!("These tests fail today:\n{}", indent(&done.failing.join("\n"))));
            listed = terminal::confirm("List them as known failures, which do not block a pass?").await?;
            if listed {
                done = initialise(&client, InitParams { force: true, known_failures: true, ..params }).await?;
            }
        }
        // Tests that fail are work to do. A red trial that names none means that the commands do not work.
        let code = if done.green || !done.failing.is_empty() { exit::OK } else { exit::RED };
        Ok(Report::new(&done, describe(&done, listed))?.exit(code))
    }
}

async fn initialise(client: &Client, params: InitParams) -> Result<Initialised> {
    let _screen = Screen::busy("trying the verify commands in a fresh worktree");
    client.call::<RepoInit>(params).await
}

fn describe(done: &Initialised, listed: bool) -> String {
    let mut lines = vec![format!("Wrote {}:\n{}\n", done.file.display(), indent(&done.contents))];
    let colour = if done.green { "green" } else { "red" };
    lines.push(match done.exit_code_only {
        true => format!("The trial was {colour}. px saw only its exit code, and no single tests."),
        false => {
            format!("The trial was {colour}: {} passed, {} failed.", plural(done.passed, "test"), done.failing.len())
        }
    });
    if !done.failing.is_empty() {
        lines.push(indent(&done.failing.join("\n")));
        lines.push(match listed {
            true => "They are listed as known_failures, and do not block a pass.".into(),
            false => "If they may stay red, `pxctl init --force --known-failures` lists them as known_failures.".into(),
        });
    } else if !done.green {
        lines.push(indent(&done.output));
    }
    lines.push("Commit the file on your default branch, as `pxctl check` takes its commands from there.".into());
    lines.join("\n")
}
