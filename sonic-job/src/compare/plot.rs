//! Draws each output of the second side against the job's own.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use sonic_client::BoxError;

use super::difference::{Difference, Pair};
use super::values::Brief;

const PANEL_SIZE: u32 = 640;
const FONT: &str = "sans-serif";

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const NEAR: RGBColor = RGBColor(0, 114, 178);
const FAR: RGBColor = RGBColor(230, 159, 0);
const OVERFLOWED: RGBColor = RGBColor(213, 94, 0);
const GUIDE: RGBColor = RGBColor(120, 120, 120);

/// The picture of one output. The texts hold no control characters, which XML cannot escape.
pub(super) struct Panel {
    pub(super) title: String,
    pub(super) sides: [String; 2],
    pub(super) difference: Difference,
}

/// The SVG of the panels, two to a row.
pub(super) fn draw(panels: &[Panel]) -> Result<String, BoxError> {
    let (rows, columns) = (panels.len().div_ceil(2).max(1), panels.len().clamp(1, 2));
    let pixels = |panels| u32::try_from(panels).map(|panels| panels * PANEL_SIZE);
    let (size, mut svg) = ((pixels(columns)?, pixels(rows)?), String::new());
    {
        let picture = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        picture.fill(&WHITE)?;
        for (panel, area) in panels.iter().zip(picture.split_evenly((rows, columns))) {
            panel.draw(&area)?;
        }
        picture.present()?;
    }
    Ok(svg)
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Result<(), BoxError> {
        let difference = &self.difference;
        let all = [&difference.overflowed, &difference.far, &difference.others];
        let [overflowed, far, others] = all;
        let axis = axis(all.into_iter().flat_map(|points| &points.kept));
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, (FONT, 20))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(72)
            .build_cartesian_2d(axis.clone(), axis.clone())?;
        let label = |value: &f64| Brief(*value).to_string();
        (chart.configure_mesh())
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 15))
            .x_labels(8)
            .y_labels(8)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .x_desc(&self.sides[0])
            .y_desc(&self.sides[1])
            .draw()?;

        let (start, end) = (axis.start, axis.end);
        chart.draw_series([PathElement::new([(start, start), (end, end)], GUIDE)])?;
        if let Some(limits) = &difference.limits {
            let [low, high] =
                [limits.range.start(), limits.range.end()].map(|limit| limit.clamp(start, end));
            let shade = NEAR.mix(0.08).filled();
            chart
                .draw_series([Rectangle::new([(low, low), (high, high)], shade)])?
                .label(format!("the range of {}", limits.converter.name()))
                .legend(move |(x, y)| Rectangle::new([(x + 4, y - 6), (x + 16, y + 6)], shade));
        }

        let [near, mut past] = match difference.tolerance {
            Some(tolerance) => [format!("within {tolerance}"), format!("past {tolerance}")],
            None => ["values".to_owned(), String::new()],
        };
        if overflowed.offered > 0 {
            past.push_str(", but in range");
        }
        for (points, colour, name) in [(others, NEAR, near), (far, FAR, past)] {
            if points.offered > 0 {
                let dot = |&pair| Circle::new(pair, 3, colour.mix(0.7).filled());
                (chart.draw_series(points.kept.iter().map(dot))?)
                    .label(format!("{name}: {}", points.offered))
                    .legend(move |(x, y)| Circle::new((x + 10, y), 3, colour.filled()));
            }
        }
        if overflowed.offered > 0 {
            let stroke = OVERFLOWED.stroke_width(2);
            let cross = |&pair| Cross::new(pair, 5, stroke);
            (chart.draw_series(overflowed.kept.iter().map(cross))?)
                .label(format!("wrapped or saturated: {}", overflowed.offered))
                .legend(move |(x, y)| Cross::new((x + 10, y), 5, stroke));
        }
        let unseen = difference.count() - overflowed.offered - far.offered - others.offered;
        if unseen > 0 {
            chart
                .draw_series(None::<Circle<Pair, i32>>)?
                .label(format!("not finite or misshapen, so not drawn: {unseen}"));
        }
        (chart.configure_series_labels())
            .position(SeriesLabelPosition::UpperLeft)
            .label_font((FONT, 15))
            .background_style(WHITE.mix(0.8))
            .draw()?;
        Ok(())
    }
}

/// One span for both axes, so that equal values lie on the diagonal. The span is never so narrow
/// or so wide that the arithmetic of its ticks breaks down.
fn axis<'a>(pairs: impl Iterator<Item = &'a Pair> + Clone) -> Range<f64> {
    let values =
        pairs.flat_map(|&pair| <[f64; 2]>::from(pair).map(|value| value.clamp(-1e39, 1e39)));
    let ends = (values.clone().reduce(f64::min)).zip(values.reduce(f64::max));
    let (low, high) = ends.unwrap_or((0.0, 1.0));
    let margin = ((high - low) * 0.05).max(low.abs() * 1e-4).max(1e-9);
    low - margin..high + margin
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_values_can_be_drawn_and_any_name_stays_text() {
        for pairs in [
            &[][..],
            &[(0.0, 0.0)],
            &[(1e30, 1e30)],
            &[(f64::MIN, f64::MAX), (1e-320, 0.0)],
        ] {
            let mut difference = Difference::new("x", ["ap_fixed<8,-64>"].into_iter(), Some(0.0));
            difference.add_pair(Some((1.0, f64::NAN)), f64::INFINITY);
            for &pair in pairs {
                difference.add_pair(Some(pair), 1.0);
            }
            let panel = Panel {
                title: "</text><script>&".to_owned(),
                sides: ["<a>".to_owned(), "<b>".to_owned()],
                difference,
            };
            let svg = draw(&[panel]).unwrap();
            assert!(svg.contains("so not drawn: 1"), "{svg}");
            assert!(
                svg.contains("&lt;/text&gt;&lt;script&gt;&amp;") && svg.contains("&lt;b&gt;"),
                "{svg}"
            );
            assert!(!svg.contains("<script") && !svg.contains("<a>"), "{svg}");
        }
    }
}
