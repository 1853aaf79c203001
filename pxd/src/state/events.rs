use px_proto::{Event, Result};

/// What a transition has to tell clients. The journal stores it in the same commit as the change.
#[derive(Debug, Default, PartialEq)]
#[must_use = "return the events from the commit, or clients will not hear of the change"]
pub struct Events(pub Vec<Event>);

impl Events {
    pub fn and(mut self, later: impl Into<Self>) -> Self {
        self.0.extend(later.into().0);
        self
    }
}

/// What a transition may return: its events in any form, or the error of one that does not fit the record.
pub trait Transitioned {
    fn into_events(self) -> Result<Events>;
}

impl<E: Into<Events>> Transitioned for E {
    fn into_events(self) -> Result<Events> {
        Ok(self.into())
    }
}

impl<E: Into<Events>> Transitioned for Result<E> {
    fn into_events(self) -> Result<Events> {
        self.map(Into::into)
    }
}

impl From<()> for Events {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Event> for Events {
    fn from(event: Event) -> Self {
        Self(vec![event])
    }
}

impl From<Option<Event>> for Events {
    fn from(event: Option<Event>) -> Self {
        Self(event.into_iter().collect())
    }
}
