//! The headline ratios as an SVG bar chart. They span orders of magnitude, so the axis is
//! logarithmic and bars grow from 1x: leftwards for a loss.

use crate::figure::{Figure, Table, show_ratio};
use crate::method::Method;

const WIDTH: f64 = 820.0;
const PLOT_LEFT: f64 = 330.0;
const PLOT_WIDTH: f64 = 420.0;
const PLOT_TOP: f64 = 64.0;
const ROW_HEIGHT: f64 = 24.0;
const BAR_HEIGHT: f64 = 16.0;

/// `None` if no headline row has a ratio.
pub fn draw(method: &Method, figures: &[Figure]) -> Option<String> {
    let mut bars: Vec<_> = figures
        .iter()
        .filter_map(|f| Some((f.table == Table::Memory, f.headline.as_deref()?, f.ratio()?)))
        .collect();
    bars.sort_by_key(|&(is_memory, ..)| is_memory);
    let powers = || bars.iter().map(|(.., ratio)| ratio.log10());
    let highest = powers().reduce(f64::max)?.max(1.0);
    let lowest = powers().fold(0.0, f64::min);
    let x = |power: f64| PLOT_LEFT + PLOT_WIDTH * (power - lowest) / (highest - lowest);
    let bottom = PLOT_TOP + ROW_HEIGHT * bars.len() as f64;

    let peers: Vec<_> = method.programs[1..].iter().map(|program| program.title()).collect();
    let title = format!("Tessera against the better of {}", peers.join(" and "));
    let mut shapes = vec![
        format!("<title>{title}</title>"),
        r#"<rect width="100%" height="100%" rx="6" fill="white"/>"#.to_owned(),
        text(16.0, 28.0, r#"font-size="16" font-weight="600""#, &title),
        text(16.0, 47.0, r#"fill="dimgray""#, &method.machine.describe()),
    ];
    for power in lowest.ceil() as i32..=highest.floor() as i32 {
        let x = x(power.into());
        shapes.push(format!(r#"<path d="M{x:.1} {PLOT_TOP}V{bottom}" stroke="lightgray"/>"#));
        let style = r#"fill="dimgray" text-anchor="middle""#;
        shapes.push(text(x, bottom + 16.0, style, &format!("{}x", 10f64.powi(power))));
    }
    shapes.push(text(16.0, bottom + 16.0, r#"fill="dimgray""#, "Logarithmic scale"));
    for (index, &(is_memory, label, ratio)) in bars.iter().enumerate() {
        let top = PLOT_TOP + ROW_HEIGHT * index as f64 + (ROW_HEIGHT - BAR_HEIGHT) / 2.0;
        let (left, right) = (x(ratio.log10().min(0.0)), x(ratio.log10().max(0.0)));
        let (width, baseline) = (right - left, top + BAR_HEIGHT - 3.5);
        let colour = if is_memory { "darkorange" } else { "steelblue" };
        shapes.extend([
            text(PLOT_LEFT - 10.0, baseline, r#"text-anchor="end""#, label),
            format!(
                r#"<rect x="{left:.1}" y="{top}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{colour}"/>"#
            ),
            text(right + 6.0, baseline, r#"font-weight="600""#, &show_ratio(ratio)),
        ]);
    }
    let height = bottom + 30.0;
    Some(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n{}\n</svg>\n",
        shapes.join("\n")
    ))
}

fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{content}</text>"#)
}
