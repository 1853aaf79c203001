//! Reads keys and draws the view, whatever the rest of the chat is waiting for.

use std::cell::{RefCell, RefMut};
use std::time::Instant;

use px_proto::{Context, ErrorKind, Result};
use px_ui::follow::parse_answer;
use px_ui::render::paint::{dim, yellow};
use px_ui::terminal::Key::{self, Control, Plain, Shift};
use px_ui::terminal::{Keyboard, MAX_PASTE_BYTES, TICK};
use terminput::KeyCode::{self, Char};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::sleep_until;

use super::complete::Completions;
use super::view::View;

/// What the keys and the rest of the chat share.
pub struct Shared {
    view: RefCell<View>,
    changed: Notify,
    entered: Notify,
    pub stop: Notify,
    pub switch_mode: Notify,
}

#[derive(PartialEq)]
pub enum Leaving {
    /// The user asked to.
    Asked,
    /// The terminal has gone, or a signal came.
    Forced,
}

impl Shared {
    pub fn new(view: View) -> Self {
        let [changed, entered, stop, switch_mode] = [(); 4].map(|()| Notify::new());
        Self { view: view.into(), changed, entered, stop, switch_mode }
    }

    /// The view, which is then drawn again.
    pub fn view(&self) -> RefMut<'_, View> {
        self.changed.notify_one();
        self.view.borrow_mut()
    }

    /// The next line that the user enters. Safe to cancel.
    pub async fn line(&self) -> String {
        loop {
            if let Some(line) = self.view.borrow_mut().entered.pop_front() {
                return line;
            }
            self.entered.notified().await;
        }
    }

    /// Returns when the chat is to end.
    pub async fn serve(&self, keyboard: &mut Keyboard) -> Result<Leaving> {
        let listen = |kind| signal(kind).context(ErrorKind::Other, "cannot listen for signals");
        let mut resize = listen(SignalKind::window_change())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let mut hangup = listen(SignalKind::hangup())?;
        loop {
            if !keyboard.has_more() {
                self.view.borrow_mut().draw();
            }
            let next_tick = Instant::now() + TICK;
            let is_working = self.view.borrow().is_working();
            tokio::select! {
                biased;
                key = keyboard.next() => match key {
                    Some(Control(Char('d'))) if self.may_leave() => return Ok(Leaving::Asked),
                    Some(Control(Char('z'))) => {
                        self.view.borrow_mut().live.clear();
                        keyboard.suspend();
                    }
                    Some(key) => self.press(key),
                    None => return Ok(Leaving::Forced),
                },
                _ = terminate.recv() => return Ok(Leaving::Forced),
                _ = hangup.recv() => return Ok(Leaving::Forced),
                _ = interrupt.recv() => self.press(Control(Char('c'))),
                _ = resize.recv() => self.view.borrow_mut().live.invalidate(),
                () = self.changed.notified() => {}
                () = sleep_until(next_tick.into()), if is_working => {}
            }
        }
    }

    fn may_leave(&self) -> bool {
        self.view.borrow().editor.text().is_empty()
    }

    fn press(&self, key: Key) {
        let view = &mut *self.view.borrow_mut();
        let mut notice = None;
        match key {
            _ if view.editor.search(&key) => {}
            Plain(KeyCode::Esc) => self.stop.notify_one(),
            Control(Char('c')) if view.is_working() || view.confirming => self.stop.notify_one(),
            Control(Char('c')) if view.editor.text().is_empty() => notice = Some(dim("Ctrl-D leaves")),
            Control(Char('c')) => view.editor.clear(),
            Control(Char('l')) => view.live.clear_screen(),
            Shift(KeyCode::Tab) => self.switch_mode.notify_one(),
            Plain(KeyCode::Tab) if view.editor.unfold() => {}
            Plain(KeyCode::Tab) => Completions::of(view).apply(view),
            Key::Paste(text) if text.len() > MAX_PASTE_BYTES => {
                notice = Some(yellow("not pasted: the limit is 1 MB. Save it in a file for the model to read."));
            }
            key => {
                if let Some(line) = view.editor.press(key, view.input_columns()) {
                    self.enter(view, line);
                }
            }
        }
        view.hints = notice.map_or_else(|| Completions::of(view).rows(view.input_columns()), |notice| vec![notice]);
    }

    fn enter(&self, view: &mut View, line: String) {
        let is_answer = (view.question.is_some() || view.confirming) && parse_answer(&line).is_some();
        if !is_answer {
            view.editor.history.add(&line);
        }
        if is_answer || !line.trim().is_empty() {
            view.entered.push_back(line.trim().to_owned());
            self.entered.notify_one();
        }
    }
}
