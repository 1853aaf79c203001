//! A simulated prefix cache, read in the two ways that DeepSeek's is said to work.

use std::collections::BTreeSet;

use crate::tokens::Token;

/// Hits come in multiples of this.
const STEP: usize = 128;
/// A guess: the documentation says that units also end at intervals, but not how long those are.
const INTERVAL: usize = 8192;

/// What usage reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cache {
    /// As third parties measured it on flash: a prompt that diverges still hits what it shares, less a step.
    Measured,
    /// As documented: only a whole stored unit hits.
    Documented,
    /// Zero hits.
    Off,
    /// No field for hits at all.
    Unreported,
}

/// A prompt's cached tokens under each reading.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hits {
    pub measured: u64,
    pub documented: u64,
}

impl Hits {
    pub fn under(self, cache: Cache) -> u64 {
        match cache {
            Cache::Measured => self.measured,
            Cache::Documented => self.documented,
            Cache::Off | Cache::Unreported => 0,
        }
    }
}

#[derive(Default)]
pub(crate) struct Simulation(Vec<Strand>);

/// The longest text along one line of requests, and the places in it where units end.
#[derive(Default)]
struct Strand {
    tokens: Vec<Token>,
    /// Where a request's input or output ended.
    ends: BTreeSet<usize>,
    /// Where two requests parted.
    forks: BTreeSet<usize>,
}

impl Simulation {
    /// Looks `prompt` up, then stores it with its `output`.
    pub fn serve(&mut self, prompt: &[Token], output: &[Token]) -> Hits {
        let mut new = Strand { tokens: [prompt, output].concat(), ..Strand::default() };
        new.ends.extend([prompt.len(), new.tokens.len()]);
        // The last token is always computed afresh.
        let most = prompt.len().saturating_sub(1);
        let (mut measured, mut documented) = (0, 0);
        self.0.retain_mut(|old| {
            let common = common_length(&old.tokens, &new.tokens);
            let shared = common.min(prompt.len());
            let last = |places: &BTreeSet<usize>, limit| places.range(..=limit).next_back().copied().unwrap_or(0);
            measured = measured.max(shared.saturating_sub(STEP)).max(last(&old.ends, shared.min(most)));
            let unit = last(&old.ends, shared).max(last(&old.forks, shared)).max(shared - shared % INTERVAL);
            documented = documented.max(unit.min(most));
            new.forks.insert(shared);
            let extended = common == old.tokens.len();
            if extended {
                new.ends.append(&mut old.ends);
                new.forks.append(&mut old.forks);
            }
            !extended
        });
        self.0.push(new);
        let steps = |tokens: usize| (tokens - tokens % STEP) as u64;
        Hits { measured: steps(measured), documented: steps(documented) }
    }
}

/// Goes by blocks first, as comparing slices is fast even in a debug build.
fn common_length(a: &[Token], b: &[Token]) -> usize {
    const BLOCK: usize = 512;
    let start = BLOCK * a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serve(cache: &mut Simulation, prompt: &[(Token, usize)], output: usize) -> (u64, u64) {
        let prompt: Vec<_> = prompt.iter().flat_map(|&(token, count)| vec![token; count]).collect();
        let hits = cache.serve(&prompt, &vec![0; output]);
        (hits.measured, hits.documented)
    }

    #[test]
    fn a_prompt_that_extends_the_last_hits_its_input_and_output() {
        let mut cache = Simulation::default();
        assert_eq!(serve(&mut cache, &[(1, 1000)], 200), (0, 0));
        assert_eq!(serve(&mut cache, &[(1, 1000), (0, 200), (2, 50)], 0), (1152, 1152));
        assert_eq!(serve(&mut cache, &[(1, 1000), (3, 50)], 0), (896, 896));
    }

    #[test]
    fn a_prompt_that_diverges_hits_as_documented_only_once_two_have_shared_it() {
        let mut cache = Simulation::default();
        serve(&mut cache, &[(1, 1000), (2, 300)], 10);
        assert_eq!(serve(&mut cache, &[(1, 1000), (3, 300)], 10), (768, 0));
        assert_eq!(serve(&mut cache, &[(1, 1000), (4, 300)], 10), (768, 896));
    }
}
