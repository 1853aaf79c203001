//! The part that DeepSeek's crates play: from a body to a prompt, and from a reply to chunks.

use std::sync::LazyLock;

use deepseek_recipe::openai::ChatCompletionRequest;
use deepseek_recipe::request::{
    ConversationRequest, ConversionOptions, ModelVersion, ProtocolRequest, ReasoningContentBehavior,
};
use deepseek_recipe::response::{Accumulate, ProtocolResponse};
use deepseek_recipe::stream::{ChunkGenerator, InferenceChunk, InferenceFinishReason, PromptUsage, StreamProcessor};
use deepseek_recipe_core::conversation::Conversation;
use deepseek_recipe_core::messages::{InputMessage, ToolCall};
use deepseek_recipe_core::prompt::Prompt;
use deepseek_recipe_core::tools::ToolDefinition;
use deepseek_recipe_encoding::dsv4::DeepseekV4Encoding;
use deepseek_recipe_encoding::dsv41::DeepseekV41Encoding;
use deepseek_recipe_encoding::{PromptEncoding, RenderedPrompt};
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

use crate::tokens::{Token, Tokenizer};
use crate::{Answer, Cache, Reply, Request, Settings, State, lock};

pub const FLASH: &str = "deepseek-flash";
pub const PRO: &str = "deepseek-v4-pro";
const CHARS_A_CHUNK: usize = 24;

type Response = <ChatCompletionRequest as ProtocolRequest>::Response;
type Chunk = <<Response as ProtocolResponse>::ChunkGenerator as ChunkGenerator>::Chunk;

/// A request that the service would accept.
pub struct Job {
    converted: ConversationRequest,
    prompt: Vec<Token>,
    served_model: String,
    cache: Cache,
}

impl Job {
    /// Fills in `request`. An error is a status and its message.
    pub fn read(request: &mut Request, settings: &Settings, tokenizer: &Tokenizer) -> Result<Self, (u16, String)> {
        let parsed: ChatCompletionRequest =
            serde_json::from_str(&request.body).map_err(|error| (422, error.to_string()))?;
        request.model = parsed.model.clone();
        let converted = parsed.convert(options(settings)).map_err(|error| (error.status_code(), error.to_string()))?;
        request.describe(&converted);
        check_arguments(&converted.conversation)?;
        let rendered = render(converted.model_version, &converted.conversation);
        let prompt = tokenizer.encode(&rendered, 0);
        (request.prompt, request.prompt_tokens) = (rendered.prompt, prompt.len() as u64);
        let served_model = settings.served_model.clone().unwrap_or_else(|| request.model.clone());
        Ok(Self { converted, prompt, served_model, cache: settings.cache })
    }

    pub fn is_streamed(&self) -> bool {
        self.converted.stream
    }

    /// The most that the model may say, or the message for an overflow.
    pub fn output_limit(&self, context_window: u32) -> Result<usize, String> {
        let limit = self.converted.resolve_max_tokens(self.prompt.len() as u32, context_window);
        limit.map(|limit| limit as usize).map_err(|error| error.to_string())
    }

    /// The chunks of the stream, or the one JSON body of a request that wants none.
    pub fn run(self, reply: &Reply, limit: usize, state: &State) -> (Vec<Value>, Answer) {
        let (mut text, mut output) = self.spell(reply, &state.tokenizer);
        let mut finish_reason = InferenceFinishReason::Stop;
        if output.len() > limit {
            text.truncate(text.floor_char_boundary(text.len() * limit / output.len()));
            output.truncate(limit);
            finish_reason = InferenceFinishReason::Length;
        }
        let model = if self.converted.model_version == ModelVersion::DeepseekV4Pro { PRO } else { FLASH };
        let hits = lock(&state.caches).entry(model).or_default().serve(&self.prompt, &output);
        let hit = hits.under(self.cache);
        let (miss, output) = (self.prompt.len() as u64 - hit, output.len() as u64);
        let answer = Answer { hits, hit, miss, output, ..Answer::unbilled(200, None) };
        let cache = self.cache;
        let mut chunks = self.parse(&text, finish_reason, &answer);
        tamper(&mut chunks, reply, cache);
        (chunks, answer)
    }

    /// The text and tokens that a model would emit to give `reply`, found by rendering it as a message.
    fn spell(&self, reply: &Reply, tokenizer: &Tokenizer) -> (String, Vec<Token>) {
        let thinking_mode = self.converted.conversation.thinking_mode;
        let question = InputMessage::User { content: Prompt::plain("?"), image_sources: Vec::new() };
        // A message's reasoning is rendered only in a conversation that has tools.
        let (name, parameters) = ("any".into(), json!({}));
        let tools = vec![ToolDefinition { name, parameters, description: None, strict: None, defer_loading: false }];
        let mut conversation = Conversation { messages: vec![question], thinking_mode, tools, ..Default::default() };
        let start = render(self.converted.model_version, &conversation).prompt.len();
        let call = |(name, arguments): &(String, Value)| ToolCall {
            id: String::new(),
            name: name.clone(),
            arguments: arguments.to_string(),
        };
        conversation.messages.push(InputMessage::Assistant {
            content: reply.text.clone(),
            reasoning_content: thinking_mode.then(|| reply.thought.clone().unwrap_or_else(|| "Let me see.".into())),
            tool_calls: (!reply.calls.is_empty()).then(|| reply.calls.iter().map(call).collect()),
            prefix: false,
        });
        let mut rendered = render(self.converted.model_version, &conversation);
        // Three special tokens follow what was said: its end, the next turn's role and its thinking marker.
        let ending = rendered.special_ranges.split_off(rendered.special_ranges.len() - 3);
        rendered.prompt.truncate(ending[0].start);
        (rendered.prompt[start..].into(), tokenizer.encode(&rendered, start))
    }

    fn parse(self, text: &str, finish_reason: InferenceFinishReason, answer: &Answer) -> Vec<Value> {
        let (prompt_tokens, hit) = (self.prompt.len(), answer.hit as usize);
        let mut inference = vec![
            InferenceChunk::Ready {
                system_fingerprint: Some("fp_standin".into()),
                prompt_usage: PromptUsage { prompt_tokens, prompt_cache_hit_tokens: hit },
            },
            InferenceChunk::Text { content: String::new(), token_count: answer.output as usize },
        ];
        let chars: Vec<_> = text.chars().collect();
        let piece = |chars: &[char]| InferenceChunk::Text { content: chars.iter().collect(), token_count: 0 };
        inference.extend(chars.chunks(CHARS_A_CHUNK).map(piece));
        inference.push(InferenceChunk::Finish { finish_reason });

        let generator = ChatCompletionRequest::chunk_generator(&self.converted, "r".into(), self.served_model.clone());
        let processor = StreamProcessor::new(generator, self.converted.parsing_options);
        let chunks = processor.into_protocol_stream(stream::iter(inference)).collect::<Vec<_>>().now_or_never();
        let chunks =
            chunks.expect("all input is ready").into_iter().map(|chunk| chunk.expect("text needs no decoding"));
        if self.converted.stream {
            return chunks.map(|chunk| json!(chunk)).collect();
        }
        let mut whole = <Response as ProtocolResponse>::new("r".into(), self.served_model, 0, prompt_tokens, hit);
        chunks.for_each(|chunk: Chunk| whole.accumulate(chunk));
        vec![json!(whole)]
    }
}

/// Makes the changes that the real parser never would.
fn tamper(chunks: &mut Vec<Value>, reply: &Reply, cache: Cache) {
    let Some(mut last) = chunks.pop() else { return };
    chunks.extend(reply.verbatim.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})));
    if let Some(reason) = &reply.finish_reason {
        last["choices"][0]["finish_reason"] = json!(reason);
    }
    if let (Cache::Unreported, Some(usage)) = (cache, last["usage"].as_object_mut()) {
        usage.retain(|field, _| !field.starts_with("prompt_cache") && field != "prompt_tokens_details");
    }
    chunks.push(last);
}

fn options(settings: &Settings) -> ConversionOptions {
    let flash = [FLASH, "deepseek-v4-flash"].into_iter().chain(settings.aliases.iter().map(String::as_str));
    let models = flash.map(|name| (name, ModelVersion::DeepseekV41Flash)).chain([(PRO, ModelVersion::DeepseekV4Pro)]);
    ConversionOptions::new()
        .with_reasoning_content_behavior(ReasoningContentBehavior::Reject)
        .with_model_versions_by_name(models)
}

/// DeepSeek would take broken arguments in the history, but llama-server does not.
fn check_arguments(conversation: &Conversation) -> Result<(), (u16, String)> {
    for message in &conversation.messages {
        let InputMessage::Assistant { tool_calls: Some(calls), .. } = message else { continue };
        if let Some(call) = calls.iter().find(|call| serde_json::from_str::<Value>(&call.arguments).is_err()) {
            return Err((400, format!("the arguments of call {} are not JSON", call.id)));
        }
    }
    Ok(())
}

fn render(version: ModelVersion, conversation: &Conversation) -> RenderedPrompt {
    static V4: LazyLock<DeepseekV4Encoding> = LazyLock::new(DeepseekV4Encoding::new);
    static V41: LazyLock<DeepseekV41Encoding> = LazyLock::new(DeepseekV41Encoding::new);
    match version {
        ModelVersion::DeepseekV4Pro => V4.render_conversation(conversation),
        _ => V41.render_conversation(conversation),
    }
}
