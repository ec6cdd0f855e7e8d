//! Starts workers, with or without the layer, and outlives their crashes and hangs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::transcript::Transcript;
use super::worker::Job;
use crate::layer::{self, Layer, Report};
use crate::random::{LayerMode, Plant};

/// A worker that prints nothing for so long hangs. It is longer than a session's own patience.
const SILENCE: Duration = Duration::from_secs(60);

pub struct Runner {
    /// None if only plain runs are compared.
    pub layer: Option<Layer>,
    pub plant: Option<Plant>,
    /// Holds the cache, so that default mode finds what eager mode compiled.
    pub folder: TempDir,
}

pub struct Run {
    pub transcript: Transcript,
    /// Every line that it printed.
    pub text: String,
    pub report: Option<Report>,
}

impl Runner {
    pub fn run(&self, job: &Job, mode: LayerMode) -> Result<Run> {
        let own = tempfile::tempdir_in(&self.folder)?;
        let [output, errors, report] = ["output", "errors", "report"].map(|it| own.path().join(it));
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["fuzz-calls", "--worker"])
            .arg(serde_json::to_string(job)?);
        layer::leave_out(&mut command);
        if mode != LayerMode::Plain {
            self.add_layer(&mut command, mode, &report)?;
        }
        command.stdin(Stdio::null());
        command
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let mishap = watch(
            command.spawn().context("cannot start a worker")?,
            &output,
            SILENCE,
        )?;
        let read =
            |file: &PathBuf| fs::read(file).map(|it| String::from_utf8_lossy(&it).into_owned());
        let (text, errors) = (read(&output)?, read(&errors)?);
        let mishap = mishap.map(|mishap| match errors.trim() {
            "" => mishap,
            errors => format!("{mishap}: {errors}"),
        });
        let has_report = mode != LayerMode::Plain && mishap.is_none();
        Ok(Run {
            report: has_report.then(|| Report::read(&report)).transpose()?,
            transcript: Transcript::parse(&text, mishap),
            text,
        })
    }

    /// By variables and not by `kfuse exec`, so that the process to stop after a hang is our child.
    fn add_layer(&self, command: &mut Command, mode: LayerMode, report: &Path) -> Result<()> {
        let layer = self.layer.as_ref().context("there is no layer")?;
        command.env("OPENCL_LAYERS", &layer.library);
        command.env("KFUSE_COMMAND", &layer.kfuse);
        command.env("KFUSE_CACHE", self.folder.path().join("cache"));
        command.env("KFUSE_REPORT", report);
        if mode != LayerMode::Default {
            command.env("KFUSE_EAGER", "1");
        }
        if mode == LayerMode::Early {
            command.env("KFUSE_EARLY_COMPLETION", "1");
        }
        if mode == LayerMode::Replay {
            command.env("KFUSE_COMMAND", self.folder.path().join("none"));
            command.env("KFUSE_CACHE", "off");
        }
        if let Some(plant) = self.plant {
            command.env("KFUSE_PLANT", plant.to_string());
        }
        Ok(())
    }
}

/// Waits for a worker, and says how it ended if not well.
fn watch(mut worker: Child, output: &Path, silence: Duration) -> Result<Option<String>> {
    let (mut size, mut since) = (0, Instant::now());
    loop {
        if let Some(status) = worker.try_wait()? {
            return Ok((!status.success()).then(|| format!("ended with {status}")));
        }
        let now = fs::metadata(output).map_or(size, |it| it.len());
        if now != size {
            (size, since) = (now, Instant::now());
        } else if since.elapsed() > silence {
            worker.kill()?;
            worker.wait()?;
            return Ok(Some(format!("hung for {silence:?}")));
        }
        thread::sleep(Duration::from_millis(20));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_and_a_hang_are_outlived() {
        let run = |script, silence| {
            let worker = Command::new("sh").args(["-c", script]).spawn().unwrap();
            watch(worker, Path::new("/dev/null"), silence).unwrap()
        };
        assert_eq!(run("true", SILENCE), None);
        assert!(run("kill -9 $$", SILENCE).unwrap().contains("SIGKILL"));
        let hung = run("exec sleep 100", Duration::from_millis(50));
        assert_eq!(hung.unwrap(), "hung for 50ms");
    }
}
