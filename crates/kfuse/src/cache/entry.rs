//! One compilation's result, as the caches keep it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fusion_plan::{Content, Init, Number, Plan, Source, SourceKind, Step};
use fusion_schedule::Report;

use super::{Headers, Stored};
use crate::{Emit, Error, ErrorKind};

/// The name of a fused plan's one source.
const SOURCE_NAME: &str = "fused";

/// A result without what the key leaves out: scalars' values, paths of data, places in the text.
pub(crate) struct Entry {
    /// Has no source. [`Entry::plan_for`] completes it.
    plan: Plan,
    /// The IR is always there, so that a plan which was fused is explained without compiling.
    ir: Code,
    native: Option<Code>,
    pub report: Arc<Report>,
    /// Those of each source. `None` if they are not known, so that the entry must not be used again.
    headers: Option<Vec<Arc<Headers>>>,
    /// Whether a launch uses a program-scope variable that kernels can write.
    pub has_state: bool,
}

/// The fused kernels in one form.
pub(crate) struct Code {
    /// The file extension of that form.
    extension: String,
    pub bytes: Arc<[u8]>,
}

impl Code {
    pub fn new(extension: &str, bytes: &[u8]) -> Self {
        let (extension, bytes) = (extension.to_owned(), bytes.into());
        Self { extension, bytes }
    }
}

/// On disk: this as a line of JSON, then the IR, then any native code.
#[derive(serde::Serialize, serde::Deserialize)]
struct Heading {
    plan: String,
    ir_bytes: usize,
    native_extension: Option<String>,
    report: Report,
    headers: Vec<Headers>,
    has_state: bool,
}

impl Entry {
    pub fn new(
        mut plan: Plan,
        ir: &[u8],
        native: Option<Code>,
        report: Report,
        headers: Option<Vec<Arc<Headers>>>,
        has_state: bool,
    ) -> Self {
        forget_spans(&mut plan.steps);
        for buffer in &mut plan.buffers {
            if matches!(buffer.init, Init::File(_)) {
                buffer.init = Init::Constant(Number::Int(0));
            }
        }
        Self {
            plan,
            ir: Code::new(SourceKind::LlvmText.extension(), ir),
            native,
            report: Arc::new(report),
            headers,
            has_state,
        }
    }

    /// The code in this form, if that was made.
    pub fn code(&self, emit: Emit) -> Option<&Code> {
        match emit {
            Emit::Llvm => Some(&self.ir),
            Emit::Native => self.native.as_ref(),
        }
    }

    /// The fused plan, with the scalars' values and the data files of a request with this entry's
    /// key. The error is a scalar that the fused kernels' type for it cannot hold.
    pub fn plan_for(&self, request: &Plan, code: &Code) -> Result<Plan, Error> {
        let mut plan = self.plan.clone();
        let values = request.scalars.iter().map(|it| (&it.name, it.value.number));
        let values: HashMap<_, _> = values.collect();
        for scalar in &mut plan.scalars {
            let Some(&number) = values.get(&scalar.name) else {
                continue;
            };
            if let Some(ty) = scalar.value.ty.filter(|&ty| number.to_bits(ty).is_none()) {
                let message = format!("scalar `{}`: {ty} cannot hold {number}", scalar.name);
                return Err(Error::new(ErrorKind::Input, message));
            }
            scalar.value.number = number;
        }
        for buffer in &request.buffers {
            if let Init::File(_) = buffer.init
                && let Some(id) = plan.buffer_named(&buffer.name)
            {
                plan.buffers[id.0].init = buffer.init.clone();
            }
        }
        let kind = SourceKind::of_path(&Path::new(SOURCE_NAME).with_extension(&code.extension));
        plan.sources.extend(kind.map(|kind| {
            let mut source = Source::from_memory(SOURCE_NAME, kind, []);
            source.content = Content::Memory(code.bytes.clone());
            source
        }));
        Ok(plan)
    }
}

impl Stored for Entry {
    fn bytes(&self) -> usize {
        let code = self
            .native
            .iter()
            .chain([&self.ir])
            .map(|it| it.bytes.len());
        let headers = self.headers.iter().flatten().map(|it| it.bytes());
        code.chain(headers).sum()
    }

    fn is_current(&self) -> bool {
        (self.headers.as_ref()).is_some_and(|all| all.iter().all(|it| it.are_unchanged()))
    }

    fn encode(&self) -> Option<Vec<u8>> {
        let headers = self.headers.as_ref()?.iter();
        let heading = Heading {
            plan: self.plan.to_toml(Path::new("")).ok()?,
            ir_bytes: self.ir.bytes.len(),
            native_extension: self.native.as_ref().map(|it| it.extension.clone()),
            report: Report::clone(&self.report),
            headers: headers.map(|it| Headers::clone(it)).collect(),
            has_state: self.has_state,
        };
        let heading = serde_json::to_vec(&heading).ok()?;
        let native = self.native.as_ref().map_or(&[][..], |it| &it.bytes);
        Some([&heading, &b"\n"[..], &self.ir.bytes, native].concat())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        let heading: Heading = serde_json::from_slice(&bytes[..end]).ok()?;
        let (ir, native) = bytes[end + 1..].split_at_checked(heading.ir_bytes)?;
        Some(Self::new(
            Plan::parse(&heading.plan, Path::new(""), &[]).ok()?,
            ir,
            heading.native_extension.map(|it| Code::new(&it, native)),
            heading.report,
            Some(heading.headers.into_iter().map(Arc::new).collect()),
            heading.has_state,
        ))
    }
}

fn forget_spans(steps: &mut [Step]) {
    for step in steps {
        match step {
            Step::Launch(launch) => launch.span = None,
            Step::Repeat { body, .. } => forget_spans(body),
            _ => {}
        }
    }
}
