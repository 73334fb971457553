use crate::{Folder, SAVED};

const QUICK: &str = "--restarts 1 --search none --iters 5";

#[test]
fn every_model_has_a_page_with_its_own_figures() {
    let folder = Folder::new();
    for (name, arguments) in SAVED {
        folder.run(&format!("fit {arguments} data.csv -k 2 {QUICK} --report page.html"));
        let page = folder.read("page.html");
        assert!(
            page.contains("<svg") && page.contains("objective") && !page.contains("NaN"),
            "{name}"
        );
        assert_eq!(page.contains("most probable path"), name.contains("hmm"), "{name}");
        assert_eq!(page.contains("smoothed signal"), name.contains("lgssm"), "{name}");
        let is_nominal = name.starts_with("bernoulli") || name.starts_with("categorical");
        let is_series = !name.contains("mixture");
        for (part, is_there) in [
            ("fitted density", !is_nominal && !name.contains("lgssm")),
            ("Quantile plot", !is_nominal),
            ("The profile", is_nominal),
            ("pattern of answers", is_nominal && !is_series && page.contains("G²")),
            ("autocorrelation of the residuals", is_series),
            ("probability of each state given", name.contains("hmm")),
            ("The next 10 rows", is_series),
            ("Matrix, ", false),
            ("…", false),
        ] {
            assert_eq!(page.contains(part), is_there, "{name}: {part}");
        }
        assert_eq!(
            page.contains("Ellipses"),
            ["gaussian-mixture", "gaussian-hmm"].contains(&name),
            "{name}"
        );
    }
    folder.run(&format!("select bernoulli-mixture data.csv --columns a,b -k 1..3 {QUICK} --report page.html --shape 1x2"));
    assert!(
        ["Choosing K", "States as images"]
            .iter()
            .all(|part| folder.read("page.html").contains(part))
    );
}

#[test]
fn names_and_symbols_stay_text() {
    let folder = Folder::new();
    folder.write("d.csv", "<script>x</script>\n<img src=a>\n&lt;\n<img src=a>\n&lt;\n");
    folder.run(&format!(
        "fit categorical-hmm d.csv --separator none -k 2 {QUICK} --report page.html"
    ));
    let page = folder.read("page.html");
    assert!(!page.contains("<script") && !page.contains("<img src"));
    assert!(page.contains("&lt;script&gt;") && page.contains("&amp;lt;"));
}

#[test]
fn a_page_stays_small_for_many_rows() {
    let folder = Folder::new();
    for kind in ["gaussian-hmm", "lgssm"] {
        folder.run(&format!("sample {kind}.json -n 200000 -o big.csv"));
        folder.run(&format!("fit {kind} big.csv --init {kind}.json --iters 1 --report page.html"));
        assert!(folder.read("page.html").len() < 600_000, "{kind}");
    }
}

/// The points of the path in a plot of a page that is the first to have this attribute, in pixels.
fn drawn(plot: &str, attribute: &str) -> Vec<[f64; 2]> {
    let before = &plot[..plot.find(attribute).expect(attribute)];
    let path = before.rsplit(" d=\"").next().unwrap().split('"').next().unwrap();
    let path = path.replace("h.01", "").replace('M', " ");
    let numbers: Vec<f64> = path.split_whitespace().map(|word| word.parse().unwrap()).collect();
    numbers.chunks(2).map(|pair| [pair[0], pair[1]]).collect()
}

/// The plots of the figure that has this in its caption.
fn plots<'a>(page: &'a str, caption: &str) -> Vec<&'a str> {
    let has_it = |figure: &&str| {
        figure
            .split("<figcaption>")
            .skip(1)
            .any(|rest| rest.split("</").nth(1).unwrap().contains(caption))
    };
    page.split("<figure").find(has_it).expect(caption).split(" style=\"padding").skip(1).collect()
}

#[test]
fn a_long_series_is_drawn_to_its_end_with_its_outlier_and_its_sequences() {
    let folder = Folder::new();
    let row = |t: u32| {
        let value = if t == 19_000 { 99 } else { t * t % 7 + t / 500 % 2 * 10 };
        format!("{},d{t},{value}\n", t / 5000)
    };
    folder.write("d.csv", &format!("id,day,x\n{}", (0..20_000).map(row).collect::<String>()));
    folder
        .run(&format!("fit gaussian-hmm d.csv --group id --time day -k 1 {QUICK} --report p.html"));
    let page = folder.read("p.html");
    let series = plots(&page, "most probable path")[0];
    let points = drawn(series, "stroke=\"#0072b2\"");
    let top = points.iter().min_by(|a, b| a[1].total_cmp(&b[1])).unwrap();
    let share = |x: f64| (x - points[0][0]) / (points[points.len() - 1][0] - points[0][0]);
    assert!((share(top[0]) - 0.95).abs() < 0.003 && top[1] < 6.0, "{top:?}");
    let ends: Vec<_> = drawn(series, "stroke-dasharray").iter().map(|end| share(end[0])).collect();
    crate::assert_close(&ends, &[0.25, 0.25, 0.5, 0.5, 0.75, 0.75], 0.003);
    assert!(series.contains(">d0<") && page.contains("of the last sequence"));
}

#[test]
fn the_fitted_density_meets_the_bars_only_if_the_model_is_right() {
    let folder = Folder::new();
    // Counts with their weights: binomial, which is nearly Poisson, and geometric.
    let right =
        |k: i32| (1..=k).fold(1e4, |rows, i| rows * f64::from(1001 - i) / f64::from(i) / 199.0);
    let wrong = |k: i32| 1e4 * 0.8f64.powi(k);
    for (rows, is_right) in [(&right as &dyn Fn(i32) -> f64, true), (&wrong, false)] {
        let lines: String = (0..20).map(|k| format!("{k},{}\n", rows(k))).collect();
        folder.write("d.csv", &format!("x,n\n{lines}"));
        folder.run("fit poisson-mixture d.csv --weights n -k 1 --report p.html");
        let page = folder.read("p.html");
        let plot = plots(&page, "fitted density")[0];
        let bars = plot.split_inclusive("/>").filter(|mark| mark.contains("#d5d9de"));
        let tops = bars.map(|bar| drawn(bar, "#d5d9de")[1][1]);
        let gaps = tops
            .zip(drawn(plot, "stroke=\"#1f2328\""))
            .map(|(top, fitted)| (top - fitted[1]).abs());
        let widest = gaps.fold(0.0, f64::max);
        assert!(if is_right { widest < 1.0 } else { widest > 50.0 }, "{widest} pixels");
    }
}

#[test]
fn the_columns_that_are_scattered_are_those_that_part_the_states() {
    let folder = Folder::new();
    let row = |t: u32| {
        let noise = |j: u32| (f64::from(8 * t + j) * 12.9898).sin() * 43758.5453 % 1.0;
        let cell = |j: u32| match (j, t % 3) {
            (5, 1) | (7, 2) => noise(j) + 9.0,
            _ => noise(j),
        };
        (0..8).map(|j| cell(j).to_string()).collect::<Vec<_>>().join(",") + "\n"
    };
    folder.write("d.csv", &format!("a,b,c,d,e,f,g,h\n{}", (0..300).map(row).collect::<String>()));
    folder.run("fit gaussian-mixture d.csv -k 3 --covariance diag --search none --report p.html");
    let page = folder.read("p.html");
    let first = plots(&page, "These 4 of 8 columns")[0];
    assert!(first.contains(">f<") && first.contains(">h<"));
}
