//! The contents of buffers, by name, on their way between files and devices.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kfuse::Plan;
use kfuse::plan::{Buffer, BufferId, Number};
use kfuse::runtime::{DeviceError, Session};

use crate::failure::Failure;
use crate::input::is_same;
use crate::staging::Staging;
use crate::terminal;

/// The bytes of some buffers. Names match an original plan with its fused one, where ids do not.
#[derive(Default)]
pub struct Data(HashMap<String, Vec<u8>>);

#[derive(clap::Args)]
pub struct LoadArgs {
    /// Fill each buffer NAME from DIR/NAME.npy, where there is one
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    load: Option<PathBuf>,
}

impl LoadArgs {
    /// Whether `path` leads to the file that fills `buffer`.
    pub fn reads(&self, buffer: &Buffer, path: &Path) -> bool {
        (self.load.as_ref()).is_some_and(|folder| is_same(&folder.join(file_name(buffer)), path))
    }

    /// What the plan's buffers start with.
    pub fn inputs(&self, plan: &Plan) -> Result<Data, Failure> {
        let mut data = match &self.load {
            Some(folder) => Data::load(folder, &plan.buffers)?,
            None => Data::default(),
        };
        if let Some(folder) = self.load.as_ref().filter(|_| data.0.is_empty()) {
            terminal::note(format_args!(
                "warning: `{}` has no .npy file that is named after a buffer",
                folder.display()
            ));
        }
        terminal::with_progress("Filling buffers", || data.complete(plan))?;
        Ok(data)
    }
}

impl Data {
    /// Reads `NAME.npy` for each of the buffers that has one.
    pub fn load<'a>(
        folder: &Path,
        buffers: impl IntoIterator<Item = &'a Buffer>,
    ) -> Result<Self, Failure> {
        if !folder.is_dir() {
            let folder = folder.display();
            return Err(Failure::input(format!("`{folder}` is not a folder")));
        }
        let mut data = Self::default();
        for buffer in buffers {
            let path = folder.join(file_name(buffer));
            if path.symlink_metadata().is_ok() {
                data.0.insert(buffer.name.clone(), buffer.read_npy(&path)?);
            }
        }
        Ok(data)
    }

    /// Gives each buffer of the plan that has no contents yet those that the plan states.
    pub fn complete(&mut self, plan: &Plan) -> Result<(), Failure> {
        for buffer in &plan.buffers {
            if !self.0.contains_key(&buffer.name) {
                self.0.insert(buffer.name.clone(), buffer.initial_bytes()?);
            }
        }
        Ok(())
    }

    /// Writes `NAME.npy` for each buffer. A failure leaves the folder's files as they were.
    pub fn save(&self, folder: &Path, plan: &Plan) -> Result<(), Failure> {
        let mut staging = Staging::new(folder)?;
        for (buffer, bytes) in self.among(&plan.buffers) {
            buffer.write_npy(&staging.add(&file_name(buffer)), bytes)?;
        }
        staging.commit()
    }

    /// Reads the buffers that are `wanted` from a session of `plan`.
    pub fn download(
        session: &mut dyn Session,
        plan: &Plan,
        wanted: impl Fn(&Buffer) -> bool,
    ) -> Result<Self, DeviceError> {
        let buffers = plan.buffers.iter().enumerate();
        let read = buffers
            .filter(|(_, buffer)| wanted(buffer))
            .map(|(id, buffer)| Ok((buffer.name.clone(), session.read(BufferId(id))?)));
        read.collect::<Result<_, _>>().map(Self)
    }

    /// Writes each buffer of `plan` that it has to a session of that plan.
    pub fn upload(&self, session: &mut dyn Session, plan: &Plan) -> Result<(), DeviceError> {
        for (id, buffer) in plan.buffers.iter().enumerate() {
            if let Some(bytes) = self.get(buffer) {
                session.write(BufferId(id), bytes)?;
            }
        }
        Ok(())
    }

    pub fn get(&self, buffer: &Buffer) -> Option<&[u8]> {
        self.0.get(&buffer.name).map(Vec::as_slice)
    }

    /// Gives a buffer other contents, and returns those it had.
    pub fn replace(&mut self, buffer: &Buffer, bytes: Vec<u8>) -> Vec<u8> {
        self.0
            .insert(buffer.name.clone(), bytes)
            .unwrap_or_default()
    }

    /// Those of `buffers` that it has, in their order.
    pub fn among<'a>(
        &'a self,
        buffers: &'a [Buffer],
    ) -> impl Iterator<Item = (&'a Buffer, &'a [u8])> {
        let buffers = buffers.iter();
        buffers.filter_map(|buffer| Some((buffer, self.get(buffer)?)))
    }
}

/// The number that one element's bytes are.
pub fn element(buffer: &Buffer, bytes: &[u8]) -> Number {
    let mut bits = [0; 8];
    bits[..bytes.len()].copy_from_slice(bytes);
    Number::from_bits(u64::from_le_bytes(bits), buffer.ty)
}

/// An element with no more digits than tell it from its neighbours.
pub fn show(buffer: &Buffer, bytes: &[u8]) -> String {
    match element(buffer, bytes) {
        Number::Float(x) if bytes.len() < 8 => format!("{:?}", x as f32),
        number => number.to_string(),
    }
}

pub fn file_name(buffer: &Buffer) -> String {
    format!("{}.npy", buffer.name)
}
