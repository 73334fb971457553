use estep_report::{Document, Figure, Matrix, Pixels, Plot, Style, Table};

/// The points of the first path that is stroked in the colour of series 0.
fn drawn_points(svg: &str) -> Vec<[f64; 2]> {
    let tree = roxmltree::Document::parse(svg).unwrap();
    let path = tree.descendants().find(|node| node.attribute("stroke") == Some("#0072b2")).unwrap();
    let data = path.attribute("d").unwrap().replace("h.01", "").replace('M', " ");
    let numbers: Vec<f64> = data.split_whitespace().map(|n| n.parse().unwrap()).collect();
    numbers.chunks(2).map(|pair| [pair[0], pair[1]]).collect()
}

fn everything(name: &str, values: &[f64]) -> Figure {
    let points = || values.iter().zip(values.iter().rev()).map(|(&x, &y)| [x, y]);
    let rows = || points().map(|[x, y]| [x, y, x]);
    let first = values.first().copied().unwrap_or_default();
    let plot = Plot::new(name, name)
        .title(name)
        .line(points(), Style::series(0).named(name))
        .scatter(points(), Style::series(1))
        .band(rows(), Style::grey())
        .bars(rows(), 0.5, Style::series(12))
        .ellipse([first; 2], [[first; 2]; 2], Style::ink())
        .level(first, Style::ink().dashed())
        .area(rows(), Style::pale())
        .rules(values.iter().copied(), Style::ink())
        .label([first; 2], name);
    let names = vec![name; values.len()];
    Figure::new()
        .row(name)
        .with_all([plot.clone().root_x().root_y(), plot.clone().y_list(&names)])
        .with_all([plot.clone().log_x().log_y(), plot.clone().y_names(&names), plot.wide()])
        .with(Pixels::new(values.to_vec(), 2).title(name))
        .with(Matrix::new(&names, &names, |row, _| values[row]).title(name))
}

#[test]
fn points_land_where_the_axes_say() {
    let plot = Plot::new("x", "y").x_range(0.0, 10.0).y_range(1.0, 100.0).log_y().height(200);
    let plot = plot.line([[0.0, 1.0], [5.0, 10.0], [10.0, 100.0]], Style::series(0));
    let points = drawn_points(&Figure::new().with(plot).svg());
    let width = points[2][0];
    assert_eq!(points, [[0.0, 200.0], [width / 2.0, 100.0], [width, 0.0]]);
}

#[test]
fn a_missing_value_breaks_a_line() {
    let points = [1.0, 2.0, f64::NAN, 3.0, 4.0].into_iter().zip(0..).map(|(y, x)| [x.into(), y]);
    let svg = Figure::new().with(Plot::new("x", "y").line(points, Style::series(0))).svg();
    assert_eq!((drawn_points(&svg).len(), svg.matches('M').count()), (4, 2));
}

#[test]
fn names_stay_text() {
    let name = "<i>\"&\u{1}</svg>";
    let figure = everything(name, &[1.0, 2.0]);
    let svg = figure.svg();
    let tree = roxmltree::Document::parse(&svg).unwrap();
    assert!(tree.descendants().any(|node| node.text() == Some("<i>\"&\u{fffd}</svg>")));

    let mut page = Document::new(name);
    page.contents().heading(name).paragraph(name).figure(&figure, name);
    page.table(&Table::new([name]).row([name]).marked_row([name]).note(name)).facts([[name; 2]]);
    assert!(!page.html().contains("<i>"));
}

#[test]
fn any_numbers_give_a_valid_figure() {
    let cases: [&[f64]; 9] = [
        &[],
        &[0.0],
        &[5.0, 5.0],
        &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY],
        &[f64::MIN, f64::MAX],
        &[5e-324, 1e-320],
        &[1e-300, 3e-300],
        &[1e18, 1e18 + 256.0],
        &[-1e9, -1e9 + 1e-3, 1.0, f64::NAN],
    ];
    for values in cases {
        let svg = everything("x", values).svg();
        for node in roxmltree::Document::parse(&svg).unwrap().descendants() {
            for value in node.attributes().map(|attribute| attribute.value()) {
                assert!(!value.contains("NaN") && !value.contains("inf"), "{values:?}: {value}");
            }
        }
    }
}

#[test]
fn a_million_rows_make_a_small_page_and_keep_their_outlier() {
    let noise = |t: u32| (f64::from(t) * 12.9898).sin() * 43758.5453 % 1.0;
    let value = |t: u32| match t {
        654_321 => 10.0,
        _ if t % 10 == 3 => f64::NAN,
        _ => noise(t),
    };
    let series = || (0..1_000_000).map(|t| [f64::from(t), value(t)]);
    let axes = || Plot::new("t", "x").wide().y_range(-10.0, 10.0);
    let mut page = Document::new("Large");
    for plot in
        [axes().line(series(), Style::series(0)), axes().scatter(series(), Style::series(0))]
    {
        let figure = Figure::new().with(plot);
        assert!(drawn_points(&figure.svg()).iter().any(|point| point[1] == 0.0));
        page.figure(&figure, "");
    }
    let others = Figure::new()
        .with(axes().band(series().map(|[t, x]| [t, x - 1.0, x + 1.0]), Style::grey()))
        .with(axes().line(series().map(|[t, x]| [noise(t as u32 + 7), x]), Style::grey()))
        .with(Matrix::new(0..1000, 0..1000, |i, j| noise((1000 * i + j) as u32)));
    let size = page.figure(&others, "").html().len();
    assert!(size < 400_000, "{size} bytes");
}

#[test]
fn images_share_one_scale() {
    let svg = |values: [f64; 2]| Figure::new().with(Pixels::new(values, 2)).svg();
    assert!(svg([0.0, 1.0]).contains(r##"stroke="#111111" d="M1 0.5h1""##));
    assert!(svg([0.5, 0.5]).contains(r##"stroke="#888888" d="M0 0.5h2""##));
}

#[test]
fn long_labels_are_wrapped_and_numbers_are_not() {
    let name = "mean_flipper_length_of_the_adults in millimetres, at the start of the season";
    let plot = Plot::new(name, name).title(name).y_list([name, name]).height(150);
    let svg = Figure::new().with(plot).svg();
    let tree = roxmltree::Document::parse(&svg).unwrap();
    let lines: Vec<_> = tree.descendants().filter(|node| node.has_tag_name("text")).collect();
    let text: String = lines.iter().filter_map(|node| node.text()).collect();
    assert_eq!(text.replace(' ', "").matches(&name.replace(' ', "")).count(), 5, "{text}");
    assert!(lines.iter().all(|node| node.text().unwrap().len() < 45));

    let mut page = Document::new("");
    page.table(&Table::new(["a-b"]).row(["2.5e-9 (1e-10)"])).section("Empty", |_| ());
    let whole = r#"<span class="whole">2.5e-9</span> <span class="whole">(1e-10)</span>"#;
    assert!(page.html().contains(whole) && !page.html().contains("Empty"));
}

#[test]
fn a_folded_table_has_each_column_once_beside_the_names() {
    let table = Table::new(["", "a", "b", "c", "d"]).row(["x", "1", "2", "3", "4"]).folding();
    let html = Document::new("").table(&table).html();
    let folded = html.split(r#"class="scroll folded""#).nth(1).unwrap();
    let cells = folded.split("<td>").skip(1).map(|cell| &cell[..1]);
    assert_eq!(cells.collect::<String>(), "x123x4");
}
