//! A short side conversation with thinking on. The main one keeps its lane, and so its cache.

use px_proto::Purpose;

use super::{Args, ToolResult, Trouble, output_cap};
use crate::condense::cap;
use crate::prompt::{Message, Prefix, Sampling, Transcript};
use crate::work::{Request, StopReason, Work, ask};

const MAX_EVIDENCE_BYTES: usize = 64 << 10;
const MAX_OUTPUT_TOKENS: u64 = 32_768;

pub async fn consult(work: &Work, args: &Args) -> Result<ToolResult, Trouble> {
    let (question, evidence) = (args.text("question")?, args.optional_text("evidence")?.unwrap_or_default());
    let lane = work.settings.consult_lane();
    let prefix = Prefix::consultant(lane, &work.settings.lane_settings(lane));
    let text = format!("{question}\n\n<evidence>\n{}\n</evidence>", cap(&evidence, MAX_EVIDENCE_BYTES));
    let transcript = Transcript::of([Message::user(text)])?;
    let request = Request {
        purpose: Purpose::Consult,
        prefix: &prefix,
        transcript: &transcript,
        prompt_bound: prefix.text().len() as u64 + transcript.size_from(0).at_most,
        sampling: Sampling {
            max_tokens: MAX_OUTPUT_TOKENS.min(work.settings.window(lane).min(work.window()) / 2),
            temperature: 0.0,
        },
    };
    match ask(work, request).await {
        Ok(answered) => Ok(ToolResult::ok(cap(&answered.reply.content, output_cap(work)), format!("on {lane}"))),
        // The cheaper main conversation may still be able to go on.
        Err(stop) if matches!(stop.reason, StopReason::Provider | StopReason::Context | StopReason::Budget) => {
            Err(format!("nobody could be consulted: {}", stop.error.message).into())
        }
        Err(stop) => Err(stop.into()),
    }
}
