//! `meshverdict compare`.

use std::path::PathBuf;

use crate::commands::compare::{Comparison, Saved, Wanted};
use crate::commands::flags::FormatFlag;
use crate::commands::{Finish, output};
use crate::input::load;
use crate::model::source::Diagnostic;

/// Show what changed in Envoy's observations between two saved runs
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  meshverdict run --envoy 1.40.2 --report-json new.json
  meshverdict compare results/baseline.json new.json")]
pub(in crate::commands) struct Args {
    /// A file from `run --report-json` or `run --save-baseline`, or - for standard input
    #[arg(value_name = "OLD.json")]
    old: PathBuf,
    /// Another such file
    #[arg(value_name = "NEW.json")]
    new: PathBuf,
    /// Which run to take from an old file that has several
    #[arg(long, value_name = "VERSION")]
    old_envoy: Option<String>,
    /// Which run to take from a new file that has several
    #[arg(long, value_name = "VERSION")]
    new_envoy: Option<String>,
    /// Likewise by its istiod's version, or `builtin`
    #[arg(long, value_name = "VERSION")]
    old_istiod: Option<String>,
    /// Likewise for the new file
    #[arg(long, value_name = "VERSION")]
    new_istiod: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        if load::is_stdin(&self.old) && load::is_stdin(&self.new) {
            return Err(Diagnostic::new("only one of the two files can be standard input").into());
        }
        let (old, new) = (load::read(&self.old)?, load::read(&self.new)?);
        let (mut old, mut new) = (Saved::read(&old)?, Saved::read(&new)?);
        let wanted = [
            Wanted { envoy: self.old_envoy.as_deref(), istiod: self.old_istiod.as_deref() },
            Wanted { envoy: self.new_envoy.as_deref(), istiod: self.new_istiod.as_deref() },
        ];
        let comparison = Comparison::new([&mut old, &mut new], wanted)?;
        if self.format.is_json() {
            output::json(&comparison.json());
        } else {
            output::text(&comparison.text());
        }
        Ok(comparison.status())
    }
}
