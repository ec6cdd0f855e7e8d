//! One compilation's result, as the caches keep it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fusion_plan::{Content, Init, Number, Plan, Source, SourceKind, Step};
use fusion_schedule::Report;

use super::Headers;
use crate::{Error, ErrorKind};

/// The name of a fused plan's one source.
const SOURCE_NAME: &str = "fused";

/// A result without what the key leaves out: scalars' values, paths of data, places in the text.
pub(crate) struct Entry {
    /// Has no source. [`Entry::plan_for`] completes it.
    plan: Plan,
    /// The file extension of the code.
    extension: String,
    pub code: Arc<[u8]>,
    pub report: Arc<Report>,
    /// `None` if what was read is not known, so that the entry must not be used again.
    pub headers: Option<Headers>,
    /// Whether a launch uses a program-scope variable that kernels can write.
    pub has_state: bool,
}

/// On disk: this as a line of JSON, then the code.
#[derive(serde::Serialize, serde::Deserialize)]
struct Heading {
    plan: String,
    extension: String,
    report: Report,
    headers: Headers,
    has_state: bool,
}

impl Entry {
    pub fn new(
        mut plan: Plan,
        extension: &str,
        code: Vec<u8>,
        report: Report,
        headers: Option<Headers>,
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
            extension: extension.to_owned(),
            code: code.into(),
            report: Arc::new(report),
            headers,
            has_state,
        }
    }

    /// Whether compiling now would read the same headers.
    pub fn is_current(&self) -> bool {
        self.headers.as_ref().is_some_and(Headers::are_unchanged)
    }

    /// The fused plan, with the scalars' values and the data files of a request with this entry's
    /// key. The error is a scalar that the fused kernels' type for it cannot hold.
    pub fn plan_for(&self, request: &Plan) -> Result<Plan, Error> {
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
        let kind = SourceKind::of_path(&Path::new(SOURCE_NAME).with_extension(&self.extension));
        plan.sources.extend(kind.map(|kind| {
            let mut source = Source::from_memory(SOURCE_NAME, kind, []);
            source.content = Content::Memory(self.code.clone());
            source
        }));
        Ok(plan)
    }

    pub fn encode(&self) -> Option<Vec<u8>> {
        let heading = Heading {
            plan: self.plan.to_toml(Path::new("")).ok()?,
            extension: self.extension.clone(),
            report: Report::clone(&self.report),
            headers: self.headers.clone()?,
            has_state: self.has_state,
        };
        Some([&serde_json::to_vec(&heading).ok()?, &b"\n"[..], &self.code].concat())
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        let heading: Heading = serde_json::from_slice(&bytes[..end]).ok()?;
        Some(Self::new(
            Plan::parse(&heading.plan, Path::new(""), &[]).ok()?,
            &heading.extension,
            bytes[end + 1..].to_vec(),
            heading.report,
            Some(heading.headers),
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
