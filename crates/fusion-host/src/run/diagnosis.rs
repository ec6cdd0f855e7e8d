//! Puts a fault into words, with the work-item and the buffer that it concerns.

use super::fault::Fault;
use super::worker::Worker;
use super::{Style, fiber};

impl Worker<'_> {
    fn describe_address(&self, address: usize, origin: usize) -> String {
        let local = || {
            let array = self.local_array(origin)?;
            Some(format!(
                "byte {} of a local array of {} bytes",
                address.wrapping_sub(array.start) as isize,
                array.len()
            ))
        };
        let known = self.job.memory.describe(address, origin).or_else(local);
        known.unwrap_or_else(|| {
            if address < 4096 {
                "a null pointer".to_owned()
            } else {
                "an invalid address".to_owned()
            }
        })
    }

    pub fn describe(&self, fault: Fault) -> String {
        let (item, group) = self.update(|state| (state.global_id, state.group_id));
        let dimensions = self.job.range.dimensions as usize;
        let problem = match fault {
            Fault::Late => {
                return format!(
                    "ran past the time limit of {:?}",
                    self.job.host.time_limit.unwrap_or_default()
                );
            }
            Fault::Diverged(how) => {
                return format!("diverged in group {:?}: {how}", &group[..dimensions]);
            }
            Fault::NoMemory(cause) => {
                return format!("found no room for its private memory: {cause}");
            }
            Fault::Outside {
                access,
                origin,
                write,
            } => {
                let verb = if write { "wrote" } else { "read" };
                format!(
                    "{verb} {} bytes out of bounds, at {}",
                    access.len(),
                    self.describe_address(access.start, origin)
                )
            }
            Fault::BadAddress(address) if fiber::stack().contains(&address) => {
                "crashed: it overflowed its stack".to_owned()
            }
            // The processor gives no address for a misaligned access.
            Fault::BadAddress(0) => "crashed at a null, wild or misaligned pointer".to_owned(),
            Fault::BadAddress(address) => {
                format!("crashed at {}", self.describe_address(address, address))
            }
            Fault::Signal(signal) => format!("crashed with signal {signal}"),
            Fault::Trap => "trapped".to_owned(),
            Fault::Unreachable => "reached code marked unreachable".to_owned(),
        };
        match self.job.code.style {
            Style::Fibers | Style::Items => {
                format!("{problem} (work-item {:?})", &item[..dimensions])
            }
            Style::Groups | Style::Boxes => problem,
        }
    }
}
