//! Has a window compiled in a child, and has the driver build the result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, PoisonError};

use fusion_engine::remote::{Artifact, Hex, Refusal, Request};
use fusion_engine::{Builder, Guard, Stored, Task, Way, Window};
use fusion_plan::{Content, Plan, Source, SourceKind};

use crate::device::Facts;
use crate::driver::{self, Context, Device, Format, Owned, Program};
use crate::programs::{Code, macros};
use crate::queues::Lane;
use crate::settings::{SETTINGS, is_planted};

/// The one build option that asks for more than the default, and not for less.
const CORRECT_ROUNDING: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

pub type Engine = fusion_engine::Engine<Arc<Artifact>, Refusal>;

/// A window's queue, and the code of each of its sources.
pub struct Order<'a>(pub &'a Lane, pub &'a [Arc<Code>]);

/// All that another thread needs to compile a window.
struct Job {
    context: Owned<Context>,
    device: Device,
    facts: Arc<Facts>,
    codes: Vec<Arc<Code>>,
    plan: Plan,
    samples: Vec<Vec<u8>>,
}

impl Builder for Order<'_> {
    type Code = Arc<Artifact>;
    type Error = Refusal;

    fn task(&self, window: &Window, samples: &[Vec<u8>]) -> Task<Arc<Artifact>, Refusal> {
        let (job, key) = (self.job(window, samples), window.key().to_vec());
        Box::new(move || {
            let job = job?;
            let answer = catch_unwind(AssertUnwindSafe(|| job.compile()));
            let answer = answer.unwrap_or_else(|it| Err(Refusal::lasting(crate::tally::bug(&*it))));
            job.facts.shelf.keep(&key, &answer);
            Ok(answer?.into_form(None))
        })
    }

    fn is_transient(error: &Refusal) -> bool {
        error.is_transient
    }

    fn recall(&self, window: &Window) -> Stored<Arc<Artifact>, Refusal> {
        self.0.facts.shelf.recall(window.key())
    }

    fn keep_verdict(&self, window: &Window, guard: &Guard, winner: Way) {
        self.0.facts.shelf.keep_verdict(window.key(), guard, winner);
    }
}

impl Order<'_> {
    /// Has a child write the window as a plan, in a new folder under this one.
    pub fn dump(&self, window: &Window, folder: &Path) -> Result<(), Refusal> {
        let mut request = self.job(window, &[window.data().to_vec()])?.request()?;
        request.dump = Some(folder.into());
        SETTINGS.command.ask(&request).map(drop)
    }

    fn job(&self, window: &Window, samples: &[Vec<u8>]) -> Result<Job, Refusal> {
        let Self(lane, codes) = *self;
        let source = |code: &Arc<Code>| {
            let name = &blake3::Hash::from(code.digest).to_hex()[..8];
            let text = &code.text;
            if text.is_spirv {
                return Source::from_memory(name, SourceKind::SpirV, &text.bytes.0);
            }
            let mut source = Source::from_memory(name, SourceKind::OpenCl, &text.bytes.0);
            source.options.clone_from(&text.options);
            source
        };
        let context = Owned::share(lane.context);
        Ok(Job {
            context: context
                .map_err(|code| Refusal::transient(format!("error {code} of the context")))?,
            device: lane.device,
            facts: lane.facts.clone(),
            codes: codes.to_vec(),
            plan: (window.plan(codes.iter().map(source).collect())).map_err(Refusal::lasting)?,
            samples: samples.to_vec(),
        })
    }
}

impl Job {
    fn request(&self) -> Result<Request, Refusal> {
        let place = (self.context.get(), self.device);
        let kernel_names = |source: &str, options: &str| {
            let probe = driver::build(place, (Format::Source, source.as_bytes()), options)?;
            probe
                .get()
                .kernel_names()
                .map_err(|code| format!("error {code}"))
        };
        let mut plan = self.plan.clone();
        for (source, code) in plan.sources.iter_mut().zip(&self.codes) {
            if !code.text.is_spirv {
                let mut answers = self
                    .facts
                    .macros
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner);
                let preamble =
                    macros::preamble(&code.text, &mut answers, kernel_names).map_err(|why| {
                        Refusal::lasting(format!(
                            "the driver's predefined macros are not known: {why}"
                        ))
                    })?;
                source.content =
                    Content::Memory([preamble.as_bytes(), &code.text.bytes.0].concat().into());
            }
        }
        let target = self.facts.target.clone().map_err(Refusal::lasting)?;
        let mut request = Request::new(plan, self.samples.clone(), target)?;
        request.is_background = !SETTINGS.is_eager;
        Ok(request)
    }

    fn compile(&self) -> Result<Artifact, Refusal> {
        let artifact = SETTINGS.command.ask(&self.request()?)?;
        let mut artifact =
            artifact.ok_or_else(|| Refusal::transient("the compiler gave no code"))?;
        if is_planted("refused-code") {
            artifact.code = Hex(vec![0; 20]);
        }
        if artifact.is_better && !artifact.calls.is_empty() {
            // Here, so that the client's thread and later processes need only load the binary.
            let program = build(
                (self.context.get(), self.device),
                &self.facts,
                &self.codes,
                &artifact,
            )?;
            artifact.binary = Hex(program.get().binary().unwrap_or_default());
        }
        Ok(artifact)
    }
}

/// Has the driver load an artifact's binary, or else build its code.
pub fn build(
    place: (Context, Device),
    facts: &Facts,
    codes: &[Arc<Code>],
    artifact: &Artifact,
) -> Result<Owned<Program>, Refusal> {
    let mut stated = codes.iter().flat_map(|it| &it.text.options);
    let options = stated
        .find(|it| *it == CORRECT_ROUNDING)
        .map_or("", String::as_str);
    let binary = Some(&artifact.binary.0).filter(|it| !it.is_empty());
    if let Some(program) =
        binary.and_then(|it| driver::build(place, (Format::Binary, it), options).ok())
    {
        return Ok(program);
    }
    let format = match &facts.target {
        Ok(target) if target.takes_ptx => Format::Binary,
        _ => Format::SpirV,
    };
    driver::build(place, (format, &artifact.code.0), options)
        .map_err(|why| Refusal::lasting(format!("the driver refuses the fused code: {why}")))
}
