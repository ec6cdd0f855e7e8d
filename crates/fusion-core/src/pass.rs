//! Module passes that `kfuse opt` runs by name.

use fusion_llvm::Module;

use crate::Error;

/// A transformation or analysis of a whole module.
pub trait Pass: Sync {
    /// Its name in `--passes=`.
    fn name(&self) -> &'static str;

    /// One line on what it does.
    fn summary(&self) -> &'static str;

    /// Flags that run it, without the dash, as `-name` did for the legacy `opt`.
    fn aliases(&self) -> &'static [&'static str] {
        &[]
    }

    /// The options it reads.
    fn flags(&self) -> &'static [PassFlag] {
        &[]
    }

    /// Runs it. After an error the module is as it was.
    fn run(&self, module: &Module, options: &PassOptions) -> Result<PassOutput, Error>;
}

/// What a pass has to say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassOutput {
    /// Text for standard output.
    pub printed: String,
    /// Problems that did not stop it, one line each.
    pub warnings: Vec<String>,
}

/// An option of a pass: `-name` or `-name=value`.
#[derive(Clone, Copy, Debug)]
pub struct PassFlag {
    /// The name, without the dash.
    pub name: &'static str,
    /// What help calls its value. A switch has none.
    pub value: Option<&'static str>,
    /// One line on what it does.
    pub help: &'static str,
}

/// The options given for one list of passes.
#[derive(Clone, Debug, Default)]
pub struct PassOptions(std::collections::BTreeMap<String, String>);

impl PassOptions {
    /// Sets an option. A bare flag has the value `true`.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// An option's value.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether a flag is on.
    pub fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| !matches!(value, "false" | "0"))
    }
}

/// Registers a pass: `inventory::submit!(PassRegistration(&MyPass));`
pub struct PassRegistration(pub &'static dyn Pass);

inventory::collect!(PassRegistration);

/// The passes linked into this program, by name.
pub fn passes() -> Vec<&'static dyn Pass> {
    let mut passes: Vec<_> = inventory::iter::<PassRegistration>()
        .map(|entry| entry.0)
        .collect();
    passes.sort_by_key(|pass| pass.name());
    passes
}
