//! The comparison as an SVG bar chart.

use std::fmt::Write;

use crate::clients::Kind;
use crate::report::Report;
use crate::workload::Workload;

const PANEL: u32 = 280;
const LONGEST_BAR: f64 = 160.0;

/// Each is drawn at the best of its settings.
const PEERS: [&[Kind]; 5] = [
    &[Kind::Python],
    &[Kind::Cpp, Kind::CppTuned],
    &[Kind::Tonic, Kind::TonicTuned],
    &[Kind::Sonic],
    &[Kind::Tcp],
];

/// One panel for each workload, each on its own scale.
pub(crate) fn draw(report: &Report) -> String {
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="190" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="20" font-weight="bold">Client CPU for one request, in µs (less is better)</text>
"#,
        3 * PANEL
    );
    for (left, workload) in (10..)
        .step_by(PANEL as usize)
        .zip(Workload::ALL.map(Workload::name))
    {
        let bars = PEERS.map(|settings| {
            let figures = settings
                .iter()
                .filter_map(|kind| Some(report.get(workload, &kind.name())?.median()));
            Some((settings[0], figures.reduce(f64::min)?))
        });
        let largest = bars
            .iter()
            .flatten()
            .map(|&(_, cpu)| cpu)
            .fold(0.0, f64::max);
        _ = writeln!(
            svg,
            r#"<text x="{left}" y="50" font-weight="bold">{workload}</text>"#
        );
        for (top, (kind, cpu)) in (62..).step_by(24).zip(bars.into_iter().flatten()) {
            let colour = if kind == Kind::Sonic {
                "#0b6bcb"
            } else {
                "#aab2bb"
            };
            let (name, width) = (kind.name(), LONGEST_BAR * cpu / largest);
            _ = writeln!(
                svg,
                r#"<g transform="translate({left} {top})"><text y="13">{name}</text><rect x="55" width="{width:.1}" height="17" fill="{colour}"/><text x="{:.1}" y="13">{cpu:.0}</text></g>"#,
                width + 60.0
            );
        }
    }
    svg + "</svg>\n"
}
