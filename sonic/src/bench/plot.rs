//! Draws latency against throughput, with a line for each batch size.

use std::ops::Range;

use plotters::prelude::*;
use sonic_client::BoxError;
use sonic_text::quoted;

use super::point::{Latency, Point, brief};

const SIZE: (u32, u32) = (900, 600);
const FONT: &str = "sans-serif";

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

pub(super) fn draw(model: &str, points: &[Point]) -> Result<String, BoxError> {
    let timed = points.iter().filter_map(|own| Some((own, own.latency_ms?)));
    let timed: Vec<(&Point, Latency)> = timed.collect();
    let rates = axis(timed.iter().map(|(point, _)| point.entries_per_second));
    let latencies = axis(timed.iter().flat_map(|(_, own)| [own.p50, own.p99]));
    let mut svg = String::new();
    {
        let picture = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        picture.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&picture)
            .caption(
                format!("{}, by requests in flight", quoted(model)),
                (FONT, 20),
            )
            .margin(20)
            .x_label_area_size(48)
            .y_label_area_size(72)
            .build_cartesian_2d(rates.log_scale(), latencies.log_scale())?;
        let label = |value: &f64| brief(*value);
        (chart.configure_mesh())
            .light_line_style(BLACK.mix(0.03))
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 15))
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .x_desc("entries a second")
            .y_desc("median latency in ms, with a bar up to p99")
            .draw()?;

        let lines = timed.chunk_by(|(a, _), (b, _)| a.load.batch == b.load.batch);
        for (line, colour) in lines.zip(COLOURS.into_iter().cycle()) {
            let median = |(point, own): &(&Point, Latency)| (point.entries_per_second, own.p50);
            let stroke = colour.stroke_width(2);
            let path = PathElement::new(line.iter().map(median).collect::<Vec<_>>(), stroke);
            (chart.draw_series([path])?)
                .label(format!("batch {}", line[0].0.load.batch))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
            chart.draw_series(line.iter().map(|timed| {
                let tail = (timed.0.entries_per_second, timed.1.p99);
                PathElement::new([median(timed), tail], colour.mix(0.4))
            }))?;
            chart.draw_series(line.iter().map(|timed| {
                let name = match timed.0 {
                    point if point.failed == 0 => point.most_in_flight.to_string(),
                    point => format!("{} ({} failed)", point.most_in_flight, point.failed),
                };
                EmptyElement::at(median(timed))
                    + Circle::new((0, 0), 4, colour.filled())
                    + Text::new(name, (8, 2), (FONT, 14))
            }))?;
        }
        (chart.configure_series_labels())
            .position(SeriesLabelPosition::UpperLeft)
            .label_font((FONT, 15))
            .background_style(WHITE.mix(0.8))
            .draw()?;
        picture.present()?;
    }
    Ok(svg)
}

/// Whole decades, so that a logarithmic axis always has labels.
fn axis(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let decades = values.map(|value| value.max(1e-3).log10());
    let low = decades.clone().reduce(f64::min).unwrap_or(0.0) - 0.02;
    let high = decades.reduce(f64::max).unwrap_or(0.0) + 0.02;
    10_f64.powf(low.floor())..10_f64.powf(high.ceil())
}
