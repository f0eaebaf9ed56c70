//! Draws the mesh at the end of the first run, above the number of servers over time.

use super::summary::Summary;
use super::{Subject, layout};
use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use zonemesh::Vec2;
use zonemesh::sim::election::{Outcome, Trial};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: u32 = 900;
const MARGIN: f32 = 24.0;
const MAX_MAP_SIZE: Vec2 = Vec2::new(WIDTH as f32 - 2.0 * MARGIN, 620.0);
/// A train is so narrow that it is drawn wider than it is.
const MIN_MAP_HEIGHT: f32 = 90.0;
const HEADER_HEIGHT: u32 = 64;
const CHART_HEIGHT: u32 = 250;
const FONT: (&str, u32) = ("sans-serif", 16);

const SERVER: RGBColor = RGBColor(0, 114, 178);
const PLAYER: RGBColor = RGBColor(70, 70, 70);
const UNCOVERED: RGBColor = RGBColor(213, 94, 0);
const FAINT: RGBColor = RGBColor(205, 205, 205);

/// The text of an SVG file.
pub fn draw(subject: &Subject, trial: &Trial, summary: &Summary) -> Result<String> {
    let (players, first) = (subject.mesh.players(), &summary.first);
    let (points, map_height) = match first.positions.is_empty() {
        true => fit(&layout::arrange(players, &first.links)),
        false => fit(&first.positions),
    };
    let mut svg = String::new();
    {
        let size = (WIDTH, HEADER_HEIGHT + map_height + CHART_HEIGHT);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        let (header, rest) = page.split_vertically(HEADER_HEIGHT);
        let (map, chart) = rest.split_vertically(map_height);
        draw_header(&header, &summary.title(subject, trial))?;
        draw_map(&map, &points, players, first)?;
        draw_chart(&chart, summary)?;
        page.present()?;
    }
    Ok(svg)
}

/// The places in pixels, and the height that they need.
fn fit(places: &[Vec2]) -> (Vec<(i32, i32)>, u32) {
    let low = places.iter().copied().fold(Vec2::MAX, Vec2::min);
    let span = (places.iter().copied().fold(Vec2::MIN, Vec2::max) - low).max(Vec2::splat(1e-3));
    let size = (span * (MAX_MAP_SIZE / span).min_element()).max(Vec2::Y * MIN_MAP_HEIGHT);
    let corner = Vec2::new((WIDTH as f32 - size.x) / 2.0, MARGIN + size.y);
    let pixel = |place: &Vec2| corner + (*place - low) / span * size * Vec2::new(1.0, -1.0);
    let pixels = places.iter().map(|place| pixel(place).as_ivec2().into());
    (pixels.collect(), (size.y + 2.0 * MARGIN) as u32)
}

fn draw_header(area: &Area, title: &str) -> Result<()> {
    area.draw(&Text::new(title, (MARGIN as i32, 12), ("sans-serif", 20)))?;
    let keys = [
        (SERVER, "server"),
        (PLAYER, "player"),
        (UNCOVERED, "uncovered player"),
        (FAINT, "supporting node"),
    ];
    for ((colour, label), x) in keys.into_iter().zip((MARGIN as i32 + 5..).step_by(170)) {
        area.draw(&Circle::new((x, 50), 5, colour.filled()))?;
        area.draw(&Text::new(label, (x + 12, 44), FONT))?;
    }
    Ok(())
}

fn draw_map(area: &Area, points: &[(i32, i32)], players: usize, run: &Outcome) -> Result<()> {
    let serves = |node| run.servers.binary_search(&node).is_ok();
    for (a, b) in run.links.pairs() {
        let colour = if serves(a) || serves(b) { SERVER.mix(0.45) } else { FAINT.mix(0.7) };
        area.draw(&PathElement::new([points[a], points[b]], colour))?;
    }
    let radius = if players > 100 { 2 } else { 4 };
    for (node, &point) in points.iter().enumerate().rev() {
        let (colour, radius) = match node {
            _ if node >= players => (FAINT, radius),
            _ if serves(node) => (SERVER, 2 * radius),
            _ if run.uncovered.binary_search(&node).is_ok() => (UNCOVERED, radius + 1),
            _ => (PLAYER, radius),
        };
        area.draw(&Circle::new(point, radius, colour.filled()))?;
    }
    Ok(())
}

fn draw_chart(area: &Area, summary: &Summary) -> Result<()> {
    let first: Vec<_> = summary.first.servers_by_second.iter().map(|&it| f64::from(it)).collect();
    let mean: Vec<_> = summary.mean_servers_by_second().collect();
    let most = first.iter().chain(&mean).copied().fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .margin(MARGIN as u32)
        .x_label_area_size(36)
        .y_label_area_size(48)
        .build_cartesian_2d(0..first.len(), 0.0..most * 1.1)?;
    (chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .max_light_lines(1)
        .y_labels(6)
        .label_style(FONT))
    .x_desc("seconds")
    .y_desc("servers")
    .draw()?;
    for (values, style, label) in
        [(first, PLAYER.mix(0.5).into(), "first run"), (mean, SERVER.stroke_width(2), "mean")]
    {
        let series = chart.draw_series(LineSeries::new((1..).zip(values), style))?;
        series.label(label).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::LowerRight).label_font(FONT).draw()?;
    Ok(())
}
