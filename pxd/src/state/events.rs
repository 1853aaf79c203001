use px_proto::Event;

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
