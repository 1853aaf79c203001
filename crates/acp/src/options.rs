//! The mode and the lane, as an editor offers them.

use agent_client_protocol::v1::schema as acp;
use px_client::Client;
use px_proto::method::{SessionSetLane, SessionSetMode};
use px_proto::{Error, Lane, Mode, Result, SessionId, SetLaneParams, SetModeParams};

pub const MODE: &str = "mode";
const LANE: &str = "lane";

/// The older form of the mode's option, for editors that know no other.
pub fn modes(current: Mode) -> acp::SessionModeState {
    let mode = |&mode: &Mode| {
        let (name, description) = describe_mode(mode);
        acp::SessionMode::new(mode.as_str(), name).description(description)
    };
    acp::SessionModeState::new(current.as_str(), Mode::ALL.iter().map(mode).collect())
}

pub fn all(mode: Mode, lane: Lane) -> Vec<acp::SessionConfigOption> {
    let choice = |id: &'static str, (name, description): (&str, &str)| {
        acp::SessionConfigSelectOption::new(id, name).description(description)
    };
    let modes: Vec<_> = Mode::ALL.iter().map(|&mode| choice(mode.as_str(), describe_mode(mode))).collect();
    let lanes: Vec<_> = Lane::ALL.iter().map(|&lane| choice(lane.as_str(), describe_lane(lane))).collect();
    vec![
        acp::SessionConfigOption::select(MODE, "Mode", mode.as_str(), modes)
            .category(acp::SessionConfigOptionCategory::Mode),
        acp::SessionConfigOption::select(LANE, "Lane", lane.as_str(), lanes)
            .category(acp::SessionConfigOptionCategory::Model)
            .description("After a change, the conversation so far is paid for once more. /lane quotes the price."),
    ]
}

pub async fn set(client: &Client, id: SessionId, option: &str, value: &str) -> Result<()> {
    match option {
        MODE => {
            let mode = value.parse().map_err(Error::usage)?;
            client.call::<SessionSetMode>(SetModeParams { id, mode }).await.map(drop)
        }
        LANE => {
            let lane = value.parse().map_err(Error::usage)?;
            client.call::<SessionSetLane>(SetLaneParams { id, lane, dry_run: false }).await.map(drop)
        }
        _ => Err(Error::usage(format!("there is no option {option}")).hint("the options are mode and lane")),
    }
}

fn describe_mode(mode: Mode) -> (&'static str, &'static str) {
    match mode {
        Mode::Edit => ("Edit", "Edits files and runs commands in a sandbox"),
        Mode::Plan => ("Plan", "Only reads, and offers a plan to approve"),
    }
}

fn describe_lane(lane: Lane) -> (&'static str, &'static str) {
    match lane {
        Lane::Fast => ("Fast", "Answers without thinking first"),
        Lane::Think => ("Think", "Thinks before each step"),
        Lane::Max => ("Max", "Thinks as hard as it can"),
        Lane::Pro => ("Pro", "The larger model, which costs more and cannot see images"),
        Lane::Shell => ("Shell", "Thinks, and has only a shell for a tool"),
    }
}
