//! Draws each strategy's zones at the end, above the balance of all over time.

use super::Outcome;
use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use zonemesh::Vec2;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: u32 = 1000;
const CHART_HEIGHT: u32 = 340;
const FONT: (&str, u32) = ("sans-serif", 16);

/// The text of an SVG file.
pub fn draw(outcomes: &[Outcome]) -> Result<String> {
    let columns = outcomes.len().clamp(2, 4);
    let rows = outcomes.len().div_ceil(columns);
    let (mut svg, maps_height) = (String::new(), (WIDTH / columns as u32 + 20) * rows as u32);
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH, maps_height + CHART_HEIGHT))
            .into_drawing_area();
        page.fill(&WHITE)?;
        let (maps, chart) = page.split_vertically(maps_height);
        let places = maps.split_evenly((rows, columns));
        places.iter().zip(outcomes).try_for_each(|(area, outcome)| draw_map(area, outcome))?;
        draw_chart(&chart, outcomes)?;
        page.present()?;
    }
    Ok(svg)
}

fn draw_map(area: &Area, outcome: &Outcome) -> Result<()> {
    let places = || outcome.players.iter().map(|player| player.1);
    let low = places().reduce(Vec2::min).unwrap_or_default();
    let high = low + (places().fold(low, Vec2::max) - low).max_element().max(1.0);
    let mut map = ChartBuilder::on(area)
        .caption(outcome.strategy.to_string(), FONT)
        .margin(8)
        .build_cartesian_2d(low.x..high.x, low.y..high.y)?;
    for area in &outcome.areas {
        let corners = [area.min, area.max].map(|corner| corner.clamp(low, high).into());
        let colour = Palette99::pick(area.zone.0.into());
        map.draw_series(
            [colour.mix(0.2).filled(), WHITE.stroke_width(1)]
                .map(|style| Rectangle::new(corners, style)),
        )?;
    }
    let dot = |&(zone, at): &(zonemesh::server::ZoneId, Vec2)| {
        Circle::new(at.into(), 1, Palette99::pick(zone.0.into()).filled())
    };
    map.draw_series(outcome.players.iter().map(dot))?;
    Ok(())
}

fn draw_chart(area: &Area, outcomes: &[Outcome]) -> Result<()> {
    let seconds =
        outcomes.iter().map(|outcome| outcome.unevenness.len()).max().unwrap_or(1) as f64 / 2.0;
    let worst =
        outcomes.iter().flat_map(|outcome| &outcome.unevenness).fold(1.3, |a: f64, &b| a.max(b));
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(60)
        .build_cartesian_2d(0.0..seconds * 1.25, 1.0..worst * 1.02)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .label_style(FONT)
        .x_desc("seconds")
        .y_desc("busiest server over the mean")
        .draw()?;
    for (number, outcome) in outcomes.iter().enumerate() {
        let style = Palette99::pick(number).stroke_width(2);
        let points =
            outcome.unevenness.iter().enumerate().map(|(half, &value)| (half as f64 / 2.0, value));
        let line = chart.draw_series(LineSeries::new(points, style))?;
        line.label(outcome.strategy.to_string())
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
    }
    chart
        .configure_series_labels()
        .label_font(FONT)
        .position(SeriesLabelPosition::UpperRight)
        .draw()?;
    Ok(())
}
