//! Sets a job's figures against its floor and its peers.

use crate::report::Report;

pub(super) const CPU: &str = "cpu_per_event";
pub(super) const WALL: &str = "wall_per_event";

/// `group` gives the name under which the job has a figure.
pub(super) fn add(report: &mut Report, group: impl Fn(&str) -> String) -> Option<()> {
    let (cpu, wall) = (&group(CPU), &group(WALL));
    if let [Some(all), Some(one)] = ["sonic", "sonic_on_one_core"].map(|own| report.get(wall, own))
    {
        report.add_ratio(wall, "sonic / sonic_on_one_core", &all, &one);
    }
    // A floor is the best reader, and the socket or the engine at its best.
    let rest = (report.get(cpu, "floor_socket")).or_else(|| report.best(cpu, "floor_engine"))?;
    let floor = report.best(cpu, "floor_reader")?.with(&rest, |a, b| a + b);
    if let Some(two) = report.get(cpu, "floor_with_two_engines") {
        report.add_ratio(cpu, "two engines at once / one", &two, &rest);
    }
    for name in ["sonic", "sonic_hand_written", "sonic_on_one_core"] {
        let Some(ours) = report.get(cpu, name) else {
            continue;
        };
        report.add_ratio(cpu, &format!("{name} / floor"), &ours, &floor);
        for peer in ["python_numpy", "python_awkward"] {
            if let Some(theirs) = report.get(cpu, peer) {
                report.add_ratio(cpu, &format!("{peer} / {name}"), &theirs, &ours);
                let [theirs, ours] = [&theirs, &ours].map(|own| own.with(&floor, |a, b| a - b));
                report.add_ratio(cpu, &format!("{peer} / {name}, past floor"), &theirs, &ours);
            }
        }
    }
    Some(())
}
