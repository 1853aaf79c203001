//! Tries px's assumptions about the service with a few small requests, which go in the ledger.

use std::time::Duration;

use px_proto::{Check, Error, ErrorKind, Health, Lane, Purpose, Result};

use crate::config::settings::Settings;
use crate::deepseek::{self, Endpoint, Reply};
use crate::model::meter::Order;
use crate::pricing::Usage;
use crate::prompt::{Message, Prefix, Sampling, ToolCall, Transcript};
use crate::services::Services;

const STEP: u64 = 128;
/// The cache takes seconds to build.
const SETTLING: Duration = Duration::from_secs(2);

struct LiveChecks<'a> {
    services: &'a Services,
    settings: &'a Settings,
    endpoint: &'a Endpoint,
    checks: Vec<Check>,
}

/// The checks that could be made, and the error that kept the rest from being made.
pub async fn assumptions(services: &Services, settings: &Settings, endpoint: &Endpoint) -> (Vec<Check>, Result<()>) {
    let mut live = LiveChecks { services, settings, endpoint, checks: Vec::new() };
    let ran = live.run().await;
    (live.checks, ran)
}

impl LiveChecks<'_> {
    async fn run(&mut self) -> Result<()> {
        let fast = self.settings.prefix(Lane::Fast);
        // Text that the cache has never seen, long enough to span a few of its steps.
        let padding: String = (0..100).map(|_| format!("{} ", fastrand::u16(100..1000))).collect();
        let mut transcript = Transcript::of([Message::user(format!("Ignore these: {padding}\nCall glob for *.md."))])?;
        let (reply, first, served) = self.send(&fast, &transcript).await?;
        self.note("model", &fast.model.id, served == fast.model.id, served);
        self.note("usage", "hits and misses are reported", first.hit.is_some(), describe(first));
        let reasoned = reply.reasoning.text.len();
        self.note("thinking", "none on the fast lane", reasoned == 0, format!("{reasoned} bytes of reasoning"));
        let names: Vec<_> = reply.calls.iter().map(|call| call.name.as_str()).collect();
        self.note("tools", "a call to glob", names.contains(&"glob"), format!("calls: [{}]", names.join(", ")));

        go_on(&mut transcript, &fast, reply)?;
        tokio::time::sleep(SETTLING).await;
        let (_, second, _) = self.send(&fast, &transcript).await?;
        let hit = second.hit.unwrap_or(0);
        let expected = format!("a longer request hits the {} tokens of the last, less a step or two", first.prompt);
        self.note("extension", &expected, hit + 2 * STEP >= first.prompt, describe(second));
        self.note("steps", "hits come in steps of 128 tokens", hit > 0 && hit % STEP == 0, format!("{hit} tokens hit"));

        for lane in self.settings.thinking_lanes_in_use() {
            self.check_reasoning(lane).await?;
        }

        let balance = deepseek::balance(self.endpoint).await.map_err(|failure| failure.error.message);
        let found =
            balance.map(|all| all.iter().map(|one| format!("{:.2} {}", one.total, one.currency)).collect::<Vec<_>>());
        self.note("balance", "it can be read", found.is_ok(), found.map_or_else(|why| why, |all| all.join(", ")));
        Ok(())
    }

    async fn check_reasoning(&mut self, lane: Lane) -> Result<()> {
        let prefix = self.settings.prefix(lane);
        let mut transcript = Transcript::of([Message::user("List the Markdown files.")])?;
        let (reply, ..) = self.send(&prefix, &transcript).await?;
        let expected = format!("the {lane} lane thinks, and takes its reasoning back");
        if reply.lacks_reasoning() {
            let mut check = check("reasoning", &expected, false, format!("{} did not think", prefix.model.id));
            check.remedy = Some(prefix.model.thinking_hint());
            self.checks.push(check);
            return Ok(());
        }
        let found = format!("{} bytes, taken back", reply.reasoning.text.len());
        go_on(&mut transcript, &prefix, reply)?;
        self.send(&prefix, &transcript).await?;
        self.note("reasoning", &expected, true, found);
        Ok(())
    }

    async fn send(&self, prefix: &Prefix, transcript: &Transcript) -> Result<(Reply, Usage, String)> {
        let sampling = Sampling { max_tokens: 300, temperature: 0.0 };
        let order = Order::own(self.settings, self.endpoint, Purpose::Doctor, prefix, transcript, sampling);
        let attempt = self.services.meter.send(&order, |_| {}).await?.attempt;
        let reply = attempt.reply.map_err(|failure| failure.error)?;
        let usage = attempt.usage.ok_or_else(|| Error::new(ErrorKind::Provider, "a reply came with no usage"))?;
        Ok((reply, usage, attempt.model.unwrap_or_default()))
    }

    fn note(&mut self, name: &str, expected: &str, holds: bool, found: String) {
        self.checks.push(check(name, expected, holds, found));
    }
}

fn check(name: &str, expected: &str, holds: bool, found: String) -> Check {
    Check {
        name: format!("live {name}"),
        health: if holds { Health::Ok } else { Health::Warn },
        expected: Some(expected.into()),
        found,
        remedy: (!holds).then(|| "px may cost more than it should; please report this line".into()),
    }
}

/// Appends the reply and whatever has to follow it.
fn go_on(transcript: &mut Transcript, prefix: &Prefix, reply: Reply) -> Result<()> {
    let usable = reply.flaw().is_none();
    let mut calls = if usable { reply.calls } else { Vec::new() };
    transcript.make_ids_unique(&mut calls);
    let result =
        |call: &ToolCall| Message::Tool { call: call.id.clone(), text: "README.md".into(), images: Vec::new() };
    let results: Vec<_> = calls.iter().map(result).collect();
    let text = if usable { reply.content } else { "…".into() };
    let said = Message::Assistant { text, reasoning: prefix.model.reasoning(reply.reasoning), calls };
    [said]
        .into_iter()
        .chain(results)
        .chain([Message::user("Say ok.")])
        .try_for_each(|message| transcript.push(message).map(drop))
}

fn describe(usage: Usage) -> String {
    usage.hit.map_or(format!("{} tokens, and no count of hits", usage.prompt), |hit| {
        format!("{hit} of {} tokens hit", usage.prompt)
    })
}
