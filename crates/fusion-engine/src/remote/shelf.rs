//! Keeps what children have answered, and the verdicts of races, in the disk cache.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Artifact, Command, Refusal};
use crate::{DiskCache, Form, Guard, KeyText, Race, Stored, Way};

/// The entries of one build of kfuse for one device.
#[derive(Clone)]
pub struct Shelf {
    disk: Option<DiskCache>,
    prefix: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    artifacts: Vec<Artifact>,
    refusal: Option<Refusal>,
}

impl Shelf {
    /// `owner` tells the front's build, the device and its driver from all others.
    pub fn new(disk: Option<DiskCache>, command: &Command, owner: impl std::hash::Hash) -> Self {
        let mut prefix = KeyText::default();
        prefix.add(("window", command.stamp(), owner));
        let prefix = prefix.bytes;
        Self { disk, prefix }
    }

    /// What is stored for a window's key.
    pub fn recall(&self, key: &[u8]) -> Stored<Arc<Artifact>, Refusal> {
        let Entry { artifacts, refusal } = self.read(&[key]).unwrap_or_default();
        let form = |artifact: Artifact| {
            let winner = self.read(&[key, &spelled(&artifact.guard)]);
            artifact.into_form(winner)
        };
        (artifacts.into_iter().map(form).collect(), refusal)
    }

    /// Adds a child's answer, unless another try might give a better one.
    pub fn keep(&self, key: &[u8], answer: &Result<Artifact, Refusal>) {
        let mut entry: Entry = self.read(&[key]).unwrap_or_default();
        match answer {
            Ok(artifact) => {
                // Another process may have made the same.
                entry.artifacts.retain(|it| it.guard != artifact.guard);
                entry.artifacts.push(artifact.clone());
            }
            Err(refusal) if refusal.is_transient => return,
            Err(refusal) => entry.refusal = Some(refusal.clone()),
        }
        self.write(&[key], &entry);
    }

    /// Stores which way is faster for the artifact with this guard.
    pub fn keep_verdict(&self, key: &[u8], guard: &Guard, winner: Way) {
        self.write(&[key, &spelled(guard)], &winner);
    }

    fn read<T: DeserializeOwned>(&self, name: &[&[u8]]) -> Option<T> {
        serde_json::from_slice(&self.disk.as_ref()?.read(&self.full(name))?).ok()
    }

    fn write(&self, name: &[&[u8]], value: &impl Serialize) {
        if let Some(disk) = &self.disk {
            disk.write(&self.full(name), &spelled(value));
        }
    }

    fn full(&self, name: &[&[u8]]) -> Vec<u8> {
        let mut text = KeyText::default();
        text.add((&self.prefix, name));
        text.bytes
    }
}

impl Artifact {
    /// The form that runs it. One that saves nothing has lost without a race.
    pub fn into_form(self, winner: Option<Way>) -> Form<Arc<Self>> {
        let winner = winner.or((!self.is_better).then_some(Way::AsRecorded));
        Form {
            guard: self.guard.clone(),
            race: Arc::new(Race::won_by(winner)),
            code: Arc::new(self),
        }
    }
}

fn spelled(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("these types have no map and no path")
}
