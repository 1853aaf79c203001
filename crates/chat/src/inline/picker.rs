//! Lets the user choose a session from a list.

use px_proto::{Context, ErrorKind, Kind, Result, Session};
use px_ui::render::paint::{self, bold, cyan, dim};
use px_ui::render::{Table, clip, session::standing, time};
use px_ui::terminal::Key::{self, Control, Plain};
use px_ui::terminal::{Frame, Keyboard, Live, Size, Stream};
use terminput::KeyCode::{self, Char};
use tokio::signal::unix::{SignalKind, signal};

const ROWS: usize = 10;
const QUESTION: &str = "Resume: ";

/// None if the user leaves without a choice.
pub async fn pick(sessions: &[Session], keyboard: &mut Keyboard) -> Result<Option<Session>> {
    let mut resize = signal(SignalKind::window_change()).context(ErrorKind::Other, "cannot listen for signals")?;
    let mut live = Live::new(Stream::Out);
    let mut filter = String::new();
    let mut chosen = 0;
    loop {
        let matches: Vec<_> = sessions.iter().filter(|session| is_match(session, &filter)).collect();
        chosen = chosen.min(matches.len().saturating_sub(1));
        live.draw("", frame(&matches, chosen, &filter, live.size()));
        let key = tokio::select! {
            key = keyboard.next() => key,
            _ = resize.recv() => {
                live.invalidate();
                continue;
            }
        };
        match key {
            None | Some(Plain(KeyCode::Esc) | Control(Char('c' | 'd'))) => return Ok(None),
            Some(Plain(KeyCode::Enter)) if !matches.is_empty() => return Ok(Some(matches[chosen].clone())),
            Some(Plain(KeyCode::Up) | Control(Char('p'))) => chosen = chosen.saturating_sub(1),
            Some(Plain(KeyCode::Down) | Control(Char('n'))) => chosen += 1,
            Some(Plain(KeyCode::Backspace)) => _ = filter.pop(),
            Some(Plain(Char(c))) => filter.push(c),
            Some(Key::Paste(text)) => filter += &clip(&text, 80),
            Some(_) => {}
        }
    }
}

fn is_match(session: &Session, filter: &str) -> bool {
    let text = format!("{} {}", session.id, session.title).to_lowercase();
    filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

fn frame(sessions: &[&Session], chosen: usize, filter: &str, size: Size) -> Frame {
    let height = size.rows.saturating_sub(3).clamp(1, ROWS);
    let mut table = Table::new(&["", "ID", "LAST USED", "STATE", "TITLE"]);
    for (index, session) in sessions.iter().enumerate().skip((chosen + 1).saturating_sub(height)).take(height) {
        let state =
            if session.kind == Kind::Chat && session.state.at_rest() { "chat".into() } else { standing(session) };
        let title = clip(&session.title, 100);
        let (mark, title) = if index == chosen { (cyan(">"), bold(title)) } else { (String::new(), title) };
        table.row([mark, session.id.to_string(), time(session.updated_at, "%b %e %H:%M"), state, title]);
    }
    let question = format!("{}{filter}", bold(QUESTION));
    let cursor = Some((0, paint::width(&question)));
    let mut rows = vec![question];
    rows.extend(table.to_string().lines().map(str::to_owned));
    let place = format!("{} of {}", sessions.len().min(chosen + 1), sessions.len());
    rows.push(dim(format!("{place} · type to filter · Up, Down and Enter choose · Esc leaves")));
    Frame { rows, cursor }
}
