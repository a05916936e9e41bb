//! `sonic-codegen MODEL --target cmssw`, which makes a package in CMSSW's layout.

mod kind;
mod name;
mod pages;
mod plan;

use std::io::Write;

pub(crate) use self::kind::Kind;
pub(crate) use self::name::PackageName;
pub(super) use self::plan::Plan;
use super::{copies, folder, quote};
use crate::console;
use crate::error::Result;

pub(super) fn write(plan: &Plan<'_>, out: &mut impl Write) -> Result {
    let networks = copies::networks(plan.loaded, &plan.model_folder());
    folder::write(&plan.folder, &networks, &pages::files(plan)?)?;
    console::say(&format!(
        "Created {} in {}",
        plan.package,
        plan.folder.display()
    ));
    copies::announce(plan.loaded, &plan.folder.join(plan.model_folder()));
    let (enter, test) = (quote::cd(&plan.folder), plan.test_path());
    Ok(writeln!(
        out,
        "{enter} && scram b && cmsRun {test} --address HOST"
    )?)
}
