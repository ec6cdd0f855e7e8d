//! Unmodified OpenCL and SYCL programs: plain, under `kfuse exec`, and fused by hand.
//!
//! Each program times its own rounds after three to warm up, and prints `result:` and `seconds:`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::table::{Table, median, milliseconds, quantile};
use crate::layer::{self, Launches, Layer, Report};
use crate::{setup, shell};

pub struct Client {
    pub name: &'static str,
    /// In `bench/clients`.
    file: &'static str,
    arguments: &'static str,
    kind: Kind,
    /// Of `kfuse exec`.
    options: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// With `--fused` it runs a form that is fused by hand.
    WithRival,
    Alone,
    /// It has nothing to gain, and shows what the layer costs.
    Overhead,
}

const CLIENTS: &[Client] = &[
    client("pyopencl", "pyopencl_blackscholes.py", "4000000 12"),
    client(
        "pyopencl-pool",
        "pyopencl_blackscholes.py",
        "4000000 20 --pool",
    ),
    client("clblast", "clblast_momentum.cpp", "4000000 60"),
    client("boost-compute", "boost_compute_normalize.cpp", "4000000 40"),
    client("clesperanto", "pyclesperanto_contrast.py", "2048 20"),
    Client {
        kind: Kind::Alone,
        ..client("opencv", "opencv_edges.py", "2048 20")
    },
    client("sycl-adam", "sycl_adam.cpp", "4000003 100"),
    client("sycl-sharpen", "sycl_sharpen.cpp", "2048 40"),
    Client {
        options: &["--early-completion"],
        ..client("sycl-sharpen-early", "sycl_sharpen.cpp", "2048 40")
    },
    Client {
        kind: Kind::Overhead,
        ..client(
            "never-repeats",
            "overhead.c",
            "131072 16000 --never-repeats",
        )
    },
    Client {
        kind: Kind::Overhead,
        ..client("always-waits", "overhead.c", "131072 16000 --always-waits")
    },
];

const fn client(name: &'static str, file: &'static str, arguments: &'static str) -> Client {
    Client {
        name,
        file,
        arguments,
        kind: Kind::WithRival,
        options: &[],
    }
}

/// SYCL's are among them only if `SYCL_PREFIX` names a DPC++, which is too large to install unasked.
pub fn available() -> impl Iterator<Item = &'static Client> {
    let has_sycl = sycl_prefix().is_some();
    CLIENTS.iter().filter(move |it| has_sycl || !it.is_sycl())
}

fn sycl_prefix() -> Option<PathBuf> {
    env::var_os("SYCL_PREFIX").map(PathBuf::from)
}

pub struct Row {
    pub name: &'static str,
    launches: Launches,
    /// The plain run's seconds.
    plain: f64,
    /// Speeds, as multiples of the plain run's.
    pub kfuse: f64,
    pub hand: Option<f64>,
    /// For a row of overhead, the launches that are timed.
    timed_launches: Option<f64>,
}

impl Row {
    pub fn is_overhead(&self) -> bool {
        self.timed_launches.is_some()
    }
}

/// A run takes seconds, so a program with something to gain gets a third of `rounds`. One that shows
/// the layer's cost gets four times as many.
pub fn measure(clients: &[&Client], layer: &Layer, rounds: usize) -> Result<Vec<Row>> {
    let programs = tempfile::tempdir()?;
    let rows = clients.iter().map(|client| {
        eprintln!("Timing {}", client.name);
        let row = client.measure(layer, programs.path(), rounds);
        row.with_context(|| client.name)
    });
    rows.collect()
}

impl Client {
    fn measure(&self, layer: &Layer, programs: &Path, rounds: usize) -> Result<Row> {
        let mut plain = self.build(programs)?;
        plain.extend(self.arguments.split(' ').map(OsString::from));
        // Every cache starts empty, and is warm in the timed runs.
        let caches = tempfile::tempdir()?;
        let report = caches.path().join("report.json");
        let exec = |mode: &[&str]| {
            let options = ["exec"].iter().chain(self.options).chain(mode);
            let mut words = vec![layer.kfuse.clone().into_os_string()];
            words.extend(options.map(OsString::from));
            words.extend(["--report".into(), report.clone().into(), "--".into()]);
            [words, plain.clone()].concat()
        };
        let run = |words: &[OsString]| self.run(words, caches.path());

        let is_overhead = self.kind == Kind::Overhead;
        // First, so that the layer sees the programs that the client then keeps as binaries.
        let first = run(&exec(if is_overhead { &[] } else { &["--eager"] }))?;
        let mut rivals = vec![plain.clone(), exec(&[])];
        if self.kind == Kind::WithRival {
            rivals.push([plain.clone(), vec!["--fused".into()]].concat());
        }
        let mut laps = vec![Vec::new(); rivals.len()];
        let rounds = if is_overhead {
            4 * rounds
        } else {
            rounds.div_ceil(3)
        };
        for round in 0..rounds {
            // Each takes its turn at going first.
            for rival in (0..rivals.len()).map(|it| (it + round) % rivals.len()) {
                let Lap { result, seconds } = run(&rivals[rival])?;
                let tolerance = if is_overhead { 0.0 } else { 1e-3 };
                ensure!(
                    (result - first.result).abs() <= tolerance * result.abs(),
                    "one run gave {result}, and the first under the layer gave {}",
                    first.result
                );
                laps[rival].push(seconds);
            }
        }
        // A loss of a percent is far below the neighbours' share in most runs, but not in the quick ones.
        let quick = |laps: &Vec<f64>| quantile(laps.iter().copied(), 0.25);
        let gain = |own: &Vec<f64>| match is_overhead {
            true => quick(&laps[0]) / quick(own),
            false => median(laps[0].iter().zip(own).map(|(plain, own)| plain / own)),
        };
        let timed_launches = self.arguments.split(' ').nth(1).filter(|_| is_overhead);
        Ok(Row {
            name: self.name,
            launches: Report::read(&report)?.launches,
            plain: median(laps[0].iter().copied()),
            kfuse: gain(&laps[1]),
            hand: laps.get(2).map(gain),
            timed_launches: timed_launches.map(str::parse).transpose()?,
        })
    }

    /// Installs what it needs, and gives the words that start it.
    fn build(&self, programs: &Path) -> Result<Vec<OsString>> {
        let source = shell::root().join("bench/clients").join(self.file);
        if self.file.ends_with(".py") {
            let what = "PyOpenCL, OpenCV and pyclesperanto";
            let prefix = setup::apart("clients", "bench/clients/requirements.txt", what)?;
            return Ok(vec![prefix.join("bin/python").into(), source.into()]);
        }
        let program = programs.join(self.file).with_extension("");
        if !program.exists() {
            setup::for_clients()?;
            let (compiler, options): (_, &[_]) = match self.file {
                _ if self.is_sycl() => ("icpx", &["-O2", "-fsycl"]),
                file if file.ends_with(".c") => ("gcc", &["-O1", "-lOpenCL"]),
                _ => ("g++", &["-O1", "-Wl,--as-needed", "-lclblast", "-lOpenCL"]),
            };
            let mut command = self.command(compiler.as_ref())?;
            command
                .args(["-Wall", "-Wextra", "-Werror"])
                .arg(source)
                .args(options);
            shell::run_aside(command.arg("-o").arg(&program))?;
        }
        Ok(vec![program.into()])
    }

    fn run(&self, words: &[OsString], caches: &Path) -> Result<Lap> {
        let mut command = self.command(words[0].as_ref())?;
        layer::leave_out(command.args(&words[1..]));
        // pyclesperanto looks only at `HOME`.
        command
            .env("HOME", caches)
            .env("XDG_CACHE_HOME", caches)
            .env("KFUSE_CACHE", caches.join("kfuse"));
        // Khronos's loader, which some clients bring along, finds the driver by this.
        command.envs(env::var_os("OCL_ICD_VENDORS").map(|it| ("OCL_ICD_FILENAMES", it)));
        let described = shell::describe(&command);
        let output = command
            .output()
            .with_context(|| format!("cannot start `{described}`"))?;
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(
            output.status.success(),
            "`{described}`: {}\n{errors}",
            output.status
        );
        let figure = |name: &str| {
            let text = printed.lines().find_map(|line| line.strip_prefix(name));
            let figure = text.and_then(|it| it.trim().parse().ok());
            figure.with_context(|| format!("`{described}` printed no `{name}`"))
        };
        Ok(Lap {
            result: figure("result:")?,
            seconds: figure("seconds:")?,
        })
    }

    fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        if let Some(prefix) = sycl_prefix().filter(|_| self.is_sycl()) {
            let inherited = env::var_os("PATH").unwrap_or_default();
            let path = [prefix.join("bin")]
                .into_iter()
                .chain(env::split_paths(&inherited));
            command
                .env("PATH", env::join_paths(path)?)
                .env("LD_LIBRARY_PATH", prefix.join("lib"));
        }
        Ok(command)
    }

    fn is_sycl(&self) -> bool {
        self.file.starts_with("sycl")
    }
}

struct Lap {
    result: f64,
    seconds: f64,
}

pub fn report(rows: &[Row], machine: &str) {
    println!(
        "## Unmodified programs\n\n{machine}; medians of the ratios within a round, with warm caches.\n"
    );
    let mut gains = Table::new(&[
        "Program",
        "Launches",
        "Plain, ms",
        "× with kfuse",
        "× by hand",
    ]);
    let mut costs = Table::new(&["Program", "Plain, µs a launch", "Time lost, %"]);
    for row in rows {
        match row.timed_launches {
            Some(launches) => costs.add([
                row.name.to_owned(),
                format!("{:.0}", row.plain / launches * 1e6),
                format!("{:.1}", (1.0 / row.kfuse - 1.0) * 100.0),
            ]),
            None => gains.add([
                row.name.to_owned(),
                format!("{} → {}", row.launches.before, row.launches.after),
                milliseconds(row.plain),
                format!("{:.2}", row.kfuse),
                row.hand.map(|it| format!("{it:.2}")).unwrap_or_default(),
            ]),
        }
    }
    for (table, is_overhead) in [(gains, false), (costs, true)] {
        if rows.iter().any(|it| it.is_overhead() == is_overhead) {
            println!("{table}");
        }
    }
}
