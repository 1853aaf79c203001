use px_client::Client;
use px_proto::method::SessionRewind;
use px_proto::{Error, Result, RewindParams};
use px_ui::render::session::rewound;
use px_ui::report::Report;
use px_ui::terminal::{self, Stream};

use super::{Target, from_one};

/// Take a session's files and conversation back to an earlier turn
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl rewind 3f2a 4
  pxctl rewind 3f2a --undo

On a terminal it shows what it will do, and asks. `pxctl show ID --calls` lists the turns.")]
pub struct Rewind {
    #[command(flatten)]
    target: Target,
    /// Return to just before this reply, counted from 1
    #[arg(required_unless_present = "undo", conflicts_with = "undo", value_parser = from_one())]
    turn: Option<u32>,
    /// Take back the last rewind
    #[arg(long)]
    undo: bool,
}

impl Rewind {
    pub async fn run(self) -> Result<Report> {
        let client = Client::open().await?;
        let params = RewindParams { id: self.target.id(), turn: self.turn, undo: self.undo, ..RewindParams::default() };
        if terminal::is_interactive() {
            let preview = client.call::<SessionRewind>(RewindParams { dry_run: true, ..params.clone() }).await?;
            Stream::Err.say(format!("This would leave:\n{}", rewound(&preview)));
            if !terminal::confirm("Go ahead?").await? {
                return Err(Error::usage("nothing was rewound"));
            }
        }
        let done = client.call::<SessionRewind>(params.clone()).await?;
        let heading = match self.undo {
            true => "The rewind is undone.".into(),
            false => format!("Rewound. `pxctl rewind {} --undo` takes that back.", params.id),
        };
        Report::new(&done, format!("{heading}\n{}", rewound(&done)))
    }
}
