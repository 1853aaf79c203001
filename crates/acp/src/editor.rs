//! The editor, as one session speaks to it.

use agent_client_protocol::v1::{ConnectionTo, schema as acp};
use px_proto::{Answer, SessionId};

pub type Connection = ConnectionTo<agent_client_protocol::Client>;

#[derive(Clone)]
pub struct Editor {
    connection: Connection,
    pub session: acp::SessionId,
}

/// An answer, with the words on its button.
pub type Choice = (Answer, &'static str);

impl Editor {
    pub fn new(connection: Connection, session: &SessionId) -> Self {
        Self { connection, session: session.to_string().into() }
    }

    /// Updates and answers share one queue, so they arrive in the order in which they are sent.
    pub fn update(&self, update: acp::SessionUpdate) {
        // An editor that has gone must not keep an exchange from winding down.
        let _ = self.connection.send_notification(acp::SessionNotification::new(self.session.clone(), update));
    }

    /// None when the editor cancels the prompt instead. Anything but a choice on offer is a no.
    /// Dropping the future withdraws the request.
    pub async fn ask(self, about: acp::ToolCallUpdate, choices: &[Choice]) -> Option<Answer> {
        let request = acp::RequestPermissionRequest::new(self.session, about, choices.iter().map(option).collect());
        match self.connection.send_request(request).block_task().await.map(|response| response.outcome) {
            Ok(acp::RequestPermissionOutcome::Selected(selected)) => {
                let chosen = choices.iter().find(|(answer, _)| answer.as_str() == &*selected.option_id.0);
                Some(chosen.map_or(Answer::No, |(answer, _)| *answer))
            }
            Ok(acp::RequestPermissionOutcome::Cancelled) => None,
            Err(error) if agent_client_protocol::is_incoming_transport_closed(&error) => None,
            _ => Some(Answer::No),
        }
    }
}

fn option(&(answer, label): &Choice) -> acp::PermissionOption {
    let kind = match answer {
        Answer::Yes => acp::PermissionOptionKind::AllowOnce,
        Answer::Always => acp::PermissionOptionKind::AllowAlways,
        Answer::No => acp::PermissionOptionKind::RejectOnce,
    };
    acp::PermissionOption::new(answer.as_str(), label, kind)
}
