//! `session.rewind`.

use px_proto::{Error, ErrorKind, Result, RewindParams, Rewound};

use super::caller::Caller;
use super::target::{Target, from_turn};
use px_workspace::task::blocking;

const NOT_COVERED: &str = "Ignored files, submodules and files elsewhere are not covered.";

pub async fn rewind(Caller { hub, client, .. }: Caller, params: RewindParams) -> Result<Rewound> {
    let session = hub.worker(&params.id)?.lock_at_rest().await?;
    session.recover().await?;
    let record = session.journal.record();
    if let Some(writer) = hub.services.writers.lock().get(record.root()?) {
        return Err(
            Error::new(ErrorKind::Busy, format!("session {writer} is writing this checkout")).hint("wait for it")
        );
    }
    let workspace = session.recovered_workspace(&client.env).await?;
    let steps = hub.services.store.steps(record.id(), record.cursor())?;
    let now = session.current_tree(&workspace).await?;
    let Target { position, writes, prompt } = match (params.turn, params.exchanges, params.undo) {
        (None, None, true) => Target::undoing(&record)?,
        (Some(turn), None, false) => Target::before(&record, from_turn(&steps, turn)?, &now),
        (None, Some(count), false) => Target::exchanges_ago(&record, &steps, count, &now)?,
        _ => return Err(Error::usage("say how far to rewind").hint("give one of `turn`, `exchanges` and `undo`")),
    };
    let turns = position.cursor.turns;
    let rewound = |files| Rewound { turns, files, notes: vec![NOT_COVERED.into()], prompt };
    if params.dry_run {
        return blocking(move || workspace.reverse(&writes, true)).await.map(rewound);
    }

    let made = async {
        let folder = session.folder();
        let files = workspace.clone();
        let restored = blocking(move || files.rewind(&writes, record.epoch(), &folder)).await?;
        let trees = (now, session.current_tree(&workspace).await?);
        session.writer.commit(|record| record.rewind(position, (!params.undo).then_some(trees)))?;
        Ok(restored)
    };
    let made: Result<_> = made.await;
    // This is what the next daemon would do after a kill: it finishes a rewind that was recorded, and undoes any other.
    let settled = session.recover_rewind(Some(&client.env)).await;
    let restored = made.map_err(|error| match settled {
        Ok(()) => Error { message: format!("nothing was rewound: {}", error.message), ..error },
        Err(_) => error,
    })?;
    settled.map(|()| rewound(restored))
}
