//! Draws the slowdown of each program under stock and under prustsan, one panel for each mode.

use prustsan_abi::Mode;

use crate::Row;
use crate::table::Figures;

const PANEL_WIDTH: usize = 300;
const LABEL_WIDTH: usize = 80;
const BAR_WIDTH: f64 = 170.0;
const ROW_HEIGHT: usize = 28;
const TOP: usize = 56;
const STOCK_COLOUR: &str = "#a0a4ab";
const OUR_COLOUR: &str = "#1f6feb";

pub struct Panel<'a> {
    pub mode: Mode,
    pub title: String,
    pub rows: Vec<&'a Row>,
}

pub fn render_svg(panels: &[Panel]) -> String {
    let width = PANEL_WIDTH * panels.len().max(2);
    let height = TOP + ROW_HEIGHT * panels.iter().map(|panel| panel.rows.len()).max().unwrap_or(0);
    let panels: String =
        panels.iter().enumerate().map(|(index, it)| render_panel(index, it)).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='11'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='18' font-size='13'>CPU time as a multiple of native, shorter is better: \
         <tspan fill='{STOCK_COLOUR}'>■</tspan> stock <tspan fill='{OUR_COLOUR}'>■</tspan> prustsan\
         </text>\n{panels}</svg>\n"
    )
}

fn render_panel(index: usize, panel: &Panel) -> String {
    let slowdowns = |row: &&Row| {
        let time = Figures::measured(row, panel.mode, |sample| sample.seconds)?;
        Some((row.workload.name.clone(), [time.stock / time.native, time.ours / time.native]))
    };
    let rows: Vec<_> = panel.rows.iter().filter_map(slowdowns).collect();
    let longest = rows.iter().flat_map(|(_, pair)| *pair).fold(1.0, f64::max);
    let (left, title) = (index * PANEL_WIDTH, &panel.title);
    let mut text = format!("<g transform='translate({left})'>\n");
    text += &format!("<text x='8' y='42' font-weight='bold'>{title}</text>\n");
    for (row, (name, pair)) in rows.iter().enumerate() {
        let top = TOP + row * ROW_HEIGHT;
        text += &format!("<text x='8' y='{}'>{name}</text>\n", top + 14);
        for (slowdown, colour, y) in [(pair[0], STOCK_COLOUR, top), (pair[1], OUR_COLOUR, top + 11)]
        {
            let width = (slowdown / longest * BAR_WIDTH) as usize;
            let (x, baseline) = (LABEL_WIDTH + width + 4, y + 9);
            text += &format!(
                "<rect x='{LABEL_WIDTH}' y='{y}' width='{width}' height='10' fill='{colour}'/>\
                 <text x='{x}' y='{baseline}' font-size='10'>{slowdown:.1}</text>\n"
            );
        }
    }
    text + "</g>\n"
}
