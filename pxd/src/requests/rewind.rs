//! `session.rewind`.

use std::collections::BTreeSet;
use std::path::Path;

use px_proto::{Error, ErrorKind, Restore, RestoredFile, Result, RewindParams, Rewound};

use super::caller::Caller;
use super::target::{Target, from_turn};
use crate::store::Step;
use px_workspace::git::{TreeId, Workspace};
use px_workspace::task::blocking;

const NOT_COVERED: &str = "Ignored files, submodules and files elsewhere are not covered.";
const FILE_WRITERS: [&str; 3] = ["write_file", "edit_file", "edit_lines"];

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
    let undone = if params.undo { &[][..] } else { steps.get(position.cursor.steps as usize..).unwrap_or_default() };
    let by_commands = changed_by_commands(&workspace, undone, &now).await?;
    let rewound = |files: Vec<RestoredFile>| {
        let notes = warning(&files, &by_commands).into_iter().chain([NOT_COVERED.into()]).collect();
        Rewound { turns, files, notes, prompt }
    };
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

/// The files of the user's checkout that changed in `steps` and that no file tool wrote there. Either a command did,
/// or the user saved them while it ran, and px cannot tell which.
async fn changed_by_commands(workspace: &Workspace, steps: &[Step], now: &TreeId) -> Result<BTreeSet<String>> {
    if !workspace.in_place() {
        return Ok(BTreeSet::new());
    }
    let workspace = workspace.clone();
    let steps = steps.to_vec();
    let now = now.clone();
    blocking(move || {
        let mut paths = BTreeSet::new();
        for step in &steps {
            let Some(before) = &step.tree_before else { continue };
            let edits = step.calls.iter().filter(|call| call.ok && FILE_WRITERS.contains(&call.name.as_str()));
            let edited: Vec<_> = edits.map(|call| workspace.root().join(Path::new(&call.title))).collect();
            let changes = workspace.changes(before, step.tree_after.as_ref().unwrap_or(&now))?;
            let changed = changes.into_iter().map(|change| change.path);
            paths.extend(changed.filter(|path| !edited.contains(&workspace.root().join(path))));
        }
        Ok(paths)
    })
    .await
}

fn warning(files: &[RestoredFile], by_commands: &BTreeSet<String>) -> Option<String> {
    let taken_back = files.iter().filter(|file| file.action != Restore::Kept && by_commands.contains(&file.path));
    let paths: Vec<_> = taken_back.map(|file| file.path.as_str()).collect();
    if paths.is_empty() {
        return None;
    }
    Some(format!("These changed while a command ran, so they may hold your own edits: {}", paths.join(", ")))
}
