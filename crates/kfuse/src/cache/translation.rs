//! One source as IR, as the caches keep it. With it, a new size or plan runs no front end.

use std::sync::Arc;
use std::time::SystemTime;

use fusion_frontend::{Task, Translation};

use super::{Headers, Key, Request, Store, Stored};
use crate::{Error, Origin};

pub(crate) struct Translated {
    bitcode: Vec<u8>,
    /// `None` if what was read is not known, so that the entry must not be used again.
    headers: Option<Arc<Headers>>,
}

/// A translation, and the headers that it holds for if those are known.
type Answer = (Translation, Option<Arc<Headers>>);

impl Store<Translated> {
    /// Does a task, or recalls its result. Nothing of it has been read before `started`.
    pub fn translate(&self, task: Task, started: SystemTime) -> Result<Answer, Error> {
        if task.is_slow() {
            self.answer(&Translating { task, started })
        } else {
            Ok((task.run()?, Some(Arc::default())))
        }
    }
}

struct Translating<'a> {
    task: Task<'a>,
    started: SystemTime,
}

impl Request for Translating<'_> {
    type Entry = Translated;
    type Answer = Answer;

    fn key(&self) -> Option<Key> {
        Key::of_translation(self.task)
    }

    fn recall(&self, entry: &Translated, _: Origin) -> Option<Answer> {
        let translation = Translation::new(self.task.source, entry.bitcode.clone());
        Some((translation, entry.headers.clone()))
    }

    fn make(&self) -> Result<(Translated, Answer), Error> {
        let translation = self.task.run()?;
        let headers = match self.task.backend {
            Some(_) => Headers::record(self.task.source, &translation.inputs, self.started),
            None => Some(Headers::default()),
        };
        let entry = Translated {
            bitcode: translation.ir.clone(),
            headers: headers.map(Arc::new),
        };
        let headers = entry.headers.clone();
        Ok((entry, (translation, headers)))
    }
}

/// On disk: the headers as a line of JSON, then the bitcode.
impl Stored for Translated {
    fn bytes(&self) -> usize {
        self.bitcode.len() + self.headers.as_deref().map_or(0, Headers::bytes)
    }

    fn is_current(&self) -> bool {
        self.headers.as_deref().is_some_and(Headers::are_unchanged)
    }

    fn encode(&self) -> Option<Vec<u8>> {
        let heading = serde_json::to_vec(self.headers.as_deref()?).ok()?;
        Some([&heading, &b"\n"[..], &self.bitcode].concat())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let end = memchr::memchr(b'\n', bytes)?;
        Some(Self {
            bitcode: bytes[end + 1..].to_vec(),
            headers: Some(Arc::new(serde_json::from_slice(&bytes[..end]).ok()?)),
        })
    }
}
