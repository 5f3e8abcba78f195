#!/usr/bin/env python3
"""Opens reports in Chromium, and reads the figures back from the shapes that were drawn.

    browser_test.py PATH/TO/flopwatch [unittest's arguments]

Without a browser it ends with status 77, for "skipped", unless FLOPWATCH_REQUIRE_BROWSER is 1.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools"))

import made_up
from drawn import SVG, read_charts
from render_report import Browser, find_browser

CLIPPED_TEXT = """[...document.querySelectorAll('figure text')].filter(text => {
  const [own, frame] = [text, text.closest('svg')].map(node => node.getBoundingClientRect());
  return own.width > 0 && (own.left < frame.left - 2 || own.right > frame.right + 2 || own.bottom > frame.bottom + 2);
}).map(text => text.textContent)"""


class Report(unittest.TestCase):
    command = None

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser(find_browser())
        cls.addClassCleanup(cls.browser.__exit__)

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="flopwatch-report-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.page = self.folder / "report.html"

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def flopwatch(self, *arguments):
        run = subprocess.run([self.command, *arguments], cwd=self.folder, capture_output=True, text=True, errors="replace")
        self.assertEqual(run.returncode, 0, run.stderr)

    def show(self, *files, flags=(), machine=made_up.MACHINE, **screen):
        """Each file is a list of results."""
        names = [f"{number}.json" for number in range(len(files))]
        for name, results in zip(names, files):
            (self.folder / name).write_text(json.dumps({"schema": 1, "machine": machine, "results": results}))
        self.flopwatch("report", *names, *flags)
        self.open(**screen)

    def open(self, **screen):
        self.browser.open(self.page, **screen)
        self.browser.show_all_charts()
        self.charts = read_charts(self.browser)

    def chart(self, title):
        found = [chart for chart in self.charts if chart.title == title]
        self.assertEqual(len(found), 1, f"{title!r} among {[chart.title for chart in self.charts]}")
        return found[0]

    def text(self, selector):
        return self.browser.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def sections(self):
        return self.browser.evaluate("[...document.querySelectorAll('section')].map(section => section.id)")

    def assert_near(self, drawn, wanted):
        """Of numbers, or lists of them. Places are rounded to a hundredth of a pixel."""
        if not isinstance(wanted, (list, tuple)):
            return self.assertAlmostEqual(drawn, wanted, delta=0.003 * abs(wanted))
        self.assertEqual(len(drawn), len(wanted), drawn)
        for one, other in zip(drawn, wanted):
            self.assert_near(one, other)

    def assert_bars(self, title, wanted):
        rows = self.chart(title).rows()
        self.assert_near([row.length for row in rows], wanted)
        return rows

    def test_throughput_has_the_median_rate_and_its_interval(self):
        self.show([made_up.training(0.25, device="A"), made_up.training(0.125, device="B", spread=None)])
        a, b = self.assert_bars("Training, images/s", [128, 256])
        self.assertEqual([(a.name, a.value), (b.name, b.value)], [("A", "128 images/s"), ("B", "256 images/s")])
        self.assert_near(a.interval, [128 / 1.02, 128 / 0.98])
        self.assertIsNone(b.interval)

    def test_a_chart_without_data_is_left_out(self):
        self.show([made_up.timed("mine", 0.002)])
        self.assertEqual(self.sections(), ["throughput", "results", "machines"])
        self.assert_bars("Time per call", [0.002])
        self.show([])
        self.assertEqual(self.sections(), ["machines"])

    def test_a_failed_or_skipped_result_has_no_bar(self):
        self.show([made_up.matmul(64, 1e9), made_up.matmul(65, 9e9, status="failed", reason="wrong at [1]"),
                   made_up.matmul(66, 9e9, check={"passed": False, "error": 7}),
                   {"id": "s", "name": "huge", "status": "skipped", "reason": "it does not fit"}])
        self.assert_bars("Arithmetic, FLOP/s", [1e9])
        self.assertIn("2 failed, 1 skipped", self.text(".summary"))
        for message in ("failed: wrong at [1]", "failed: its check failed", "skipped: it does not fit"):
            self.assertIn(message, self.text("#warnings"))

    def test_doubtful_figures_are_marked(self):
        busy = "threads waited 2.00 s for a CPU in 1.00 s of timing"
        self.show([made_up.training(1, device="A", fallback=True), made_up.training(1, device="B", emulated=True),
                   made_up.training(1, device="C", backend="reference"), made_up.training(1, device="D", warnings=[busy]),
                   made_up.bound(64, device="E"), made_up.bound(99, device="F", fits=False)])
        rows = self.assert_bars("Training, images/s", [32, 32, 32, 32, 64])
        self.assertEqual([row.marks for row in rows],
                         ["fallback kernel", "emulated", "reference backend", "busy machine", "upper bound"])
        self.assertEqual(rows[-1].value, "≤ 64.0 images/s")
        self.assertIn("does not fit", self.text("#results"))

    def test_estimates_claim_no_fit_and_no_machine_that_they_lack(self):
        self.show([made_up.bound(64, device="A"), made_up.bound(32, device="B", fits=None)])
        rows = self.assert_bars("Training, images/s", [64, 32])
        self.assertEqual([row.marks for row in rows], ["upper bound", "upper bound, may not fit"])
        self.assertNotIn("machines", self.sections())

    def test_published_figures_stand_beside_the_mean_rate(self):
        results = [made_up.training(0.25, name="vgg16 training", mean=0.32),
                   made_up.training(0.01, name="vgg16 training", settings={"image_size": "32"}),
                   made_up.bound(500, name="vgg16 training")]
        self.show(results)
        title = "vgg16 training, beside published figures"
        own, best, *_ = self.assert_bars(title, [100, 161.54, 124.61, 108.99, 93.35, 78.64, 52.72])
        self.assertEqual((own.detail, best.detail), ("", "published [1]"))
        self.assertEqual((best.name, best.value), ("Radeon VII, f16, batch 32, cap unknown", "161.54 images/s"))
        self.assertIn("[1] ROCm write-up of March 2019", self.chart(title).notes)
        self.show(results, flags=["--no-published"])
        self.assertNotIn("published", self.sections())

    def test_speedups_pair_only_the_same_work(self):
        self.show([made_up.training(0.1, dtype="f16", settings={"loss_scale": "128"}), made_up.training(0.3),
                   made_up.training(0.29, dtype="tf32"), made_up.training(0.1, dtype="bf16", batch=64),
                   made_up.training(0.1, dtype="bf16", device="other")])
        half, tf32 = self.assert_bars("Between precisions", [3, 0.3 / 0.29])
        self.assertEqual((half.interval, tf32.interval), (None, None))
        self.assertTrue(half.name.startswith("f16 over f32"), half.name)
        self.assertEqual((half.detail, tf32.detail), ("", ""))
        self.assertIn("timed apart", self.chart("Between precisions").notes)

    def test_a_power_cap_is_set_against_the_highest(self):
        self.show([made_up.training(0.25, watts=150, cap=150)], [made_up.training(0.2, watts=250, cap=300)])
        row, = self.assert_bars("Between power caps and labels", [0.8])
        self.assertEqual(row.detail, "0.750× the energy")
        self.assertIn("150 W cap over 300 W cap", self.chart("Between power caps and labels").about)
        self.assert_bars("Training, images per joule", [32 / 37.5, 32 / 50])
        self.assert_bars("Mean power", [150, 250])

    def test_a_label_that_repeats_the_cap_is_said_once(self):
        self.show(*([made_up.training(0.2, watts=cap, cap=cap, label=f"{cap} W")] for cap in (300, 150)))
        self.assertTrue(self.chart("Between power caps and labels").about.startswith("150 W cap over 300 W cap;"))
        self.assertEqual([row.name for row in self.chart("Mean power").rows()], ["300 W cap", "150 W cap"])

    def test_a_label_is_set_against_the_first(self):
        self.show([made_up.training(0.2, label="stock")], [made_up.training(0.16, label="tuned")])
        self.assert_bars("Between power caps and labels", [1.25])
        self.assertIn("tuned over stock", self.chart("Between power caps and labels").about)
        self.assertNotIn("energy", self.sections())

    def test_the_roofline_has_each_kernel_under_the_roofs(self):
        self.show([made_up.matmul(size, rate) for size, rate in ((12, 2e10), (600, 8e10))])
        chart = self.chart("Roofline of a device")
        self.assert_near(chart.points(), [(2, 2e10), (100, 8e10)])
        self.assert_near(chart.line("memory-roof")[-1], (5, 1e11))
        self.assert_near([y for _, y in chart.line("compute-roof")], [1e11, 1e11])
        self.assert_near([y / x for x, y in chart.line("memory-roof")], [2e10, 2e10])

    def test_sweeps_follow_the_batch_and_the_size(self):
        self.show([made_up.training(seconds, batch=batch) for batch, seconds in ((8, 0.1), (1, 0.05), (32, 0.2))] +
                  [made_up.matmul(size, size * 1e8) for size in (64, 128, 512)])
        self.assert_near(self.chart("net training, by batch").points(), [(1, 20), (8, 80), (32, 160)])
        self.assert_near(self.chart("matmul NxNxN, by N").points(), [(64, 6.4e9), (128, 12.8e9), (512, 51.2e9)])

    def test_scaling_starts_from_one_rank_or_from_the_baseline(self):
        def on_ranks(count, rate):
            parallel = {"split": "data", "ranks": [{"host": 0}] * count, "one_rank_items_per_second": 110}
            return {**made_up.training(0.5), "id": str(count), "items_per_second": rate, "settings": {"ranks": str(count)}, "parallel": parallel}

        self.show([on_ranks(4, 320), made_up.training(0.32), on_ranks(2, 190)])
        chart = self.chart("net training, by ranks")
        self.assert_near(chart.points(), [(1, 100), (2, 190), (4, 320)])
        self.assert_near(chart.line("ideal"), [(1, 100), (2, 200), (4, 400)])
        self.show([on_ranks(2, 190)])
        self.assert_near(self.chart("net training, by ranks").points(), [(1, 110), (2, 190)])

    def test_time_by_layer_adds_up_the_passes(self):
        self.show([made_up.profiled()])
        second, first = self.assert_bars("net training, by layer", [0.06, 0.04])
        self.assertEqual([(row.name, row.detail) for row in (second, first)], [("fc", "60%"), ("conv1", "40%")])
        self.assert_near(first.parts, [0.01, 0.03])
        self.assert_near(self.chart("The kernels of net training").points(), [(10, 5e10), (2, 1e10), (20, 2e10)])

    def test_samples_are_in_order_and_thinning_keeps_a_spike(self):
        many = [0.010] * 5000
        many[3210] = 0.05
        self.show([made_up.timed("few", 0.2, samples=[0.3, 0.1, 0.2]), made_up.timed("many", 0.01, samples=many)])
        self.assert_near(self.chart("few").points(), [(1, 0.3), (2, 0.1), (3, 0.2)])
        self.assert_near(max(self.chart("many").line("line"), key=lambda point: point[1]), (3211, 0.05))

    def test_prefill_and_decode_are_apart(self):
        self.show([made_up.generation()])
        self.assert_bars("Prefill, tokens/s", [400])
        self.assert_bars("Decode, tokens/s", [40])
        row, = self.assert_bars("Time of a whole generation", [1.25])
        self.assert_near(row.parts, [0.25, 1])

    def test_the_mlp_study_has_its_five_charts(self):
        self.show([made_up.study("A", 0.5, 100, watts=300, peak=40e12), made_up.study("NVIDIA GeForce RTX 3090", 1, 10, watts=100),
                   made_up.study("C", 2, 100, watts=45, assumed=True), made_up.study("D", 4, 100)])
        self.assertEqual(len([chart for chart in self.charts if chart.name.startswith("mlp-")]), 5)
        areas = self.assert_bars("Time and power for 100 epochs", [50, 100, 200])
        self.assert_near([row.thickness / areas[0].thickness for row in areas], [1, 100 / 300, 45 / 300])
        energies = self.assert_bars("Energy for 100 epochs", [50 * 300 / 3600, 100 * 100 / 3600, 200 * 45 / 3600])
        for rows in (areas, energies):
            self.assertEqual([row.marks for row in rows], ["", "scaled from 10 epochs", "assumed watts"])
        self.assert_bars("Epochs per minute", [120, 60, 30, 15])
        peaks = self.assert_bars("Peak arithmetic", [40, 35.58, 20, 20])
        self.assertEqual([row.detail for row in peaks], ["device attributes", "data sheet", "measured roof", "measured roof"])
        self.assert_bars("Epochs per minute for each TFLOP/s of the peak", [3, 60 / 35.58, 1.5, 0.75])

    def test_names_stay_text(self):
        for name in ("</script><script>window.ran=1</script>", "<!--<script>", "<img src=x onerror=window.ran=1>", "__proto__",
                     "]]>&amp;\"'${window.ran=1}\\"):
            with self.subTest(name):
                fields = {"name": name, "device": name, "label": name, "dtype": name, "item_unit": name, "warnings": [name],
                          "settings": {name: name}}
                self.show([{**result, **fields} for result in made_up.everything()], flags=["--title", name],
                          machine={"cpu": name, "os": name, "libraries": {name: name}})
                self.assertEqual(self.browser.evaluate("[window.ran, document.scripts.length, document.images.length]"), [None, 2, 0])
                self.assertEqual(self.text("h1"), name)
                for section in ("#throughput", "#results", "#warnings", "#machines"):
                    self.assertIn(name, self.text(section))
                saved = ElementTree.fromstring(self.browser.save_chart("throughput-1")[1])
                self.assertIn(name, "".join(saved.itertext()))
                self.assertEqual(self.browser.complaints(), [])

    def test_each_chart_is_saved_as_a_whole_svg(self):
        self.show(made_up.everything())
        self.assertEqual(len(self.sections()), 13)
        for chart in self.charts:
            with self.subTest(chart.name):
                svg = ElementTree.fromstring(self.browser.evaluate(f"document.getElementById('{chart.name}').svgFile()"))
                self.assertEqual(svg.tag, SVG + "svg")
                self.assertEqual(next(svg.iter(SVG + "text")).text, chart.title)
                self.assertNotRegex(ElementTree.tostring(svg, "unicode"), "NaN|undefined|Infinity")
        name, content = self.browser.save_chart("mlp-2")
        self.assertEqual(name, "mlp-2.svg")
        self.assertIn("assumed watts", "".join(ElementTree.fromstring(content).itertext()))

    def test_the_page_fits_a_phone_and_asks_for_nothing(self):
        self.show(made_up.everything(), width=360)
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)
        self.assertEqual(self.browser.evaluate(CLIPPED_TEXT), [])
        asked = [event["request"]["url"] for event in self.browser.seen("Network.requestWillBeSent")]
        self.assertEqual([url for url in asked if not url.startswith("data:")], [self.page.resolve().as_uri()])

    def test_dark_is_for_the_screen_only(self):
        def ink():
            color = self.browser.evaluate("getComputedStyle(document.querySelector('text.value')).fill")
            return int(color[4:].split(",")[0])

        self.show([made_up.training(1)], dark=True)
        self.assertGreater(ink(), 200)
        self.browser.call("Emulation.setEmulatedMedia", media="print", features=[{"name": "prefers-color-scheme", "value": "dark"}])
        self.assertLess(ink(), 60)

    def test_print_has_every_warning(self):
        warnings = [f"{count} of 6 samples" for count in range(40)]
        self.show([made_up.matmul(size + 1, 1e9, warnings=[text]) for size, text in enumerate(warnings)])
        self.assertNotIn(warnings[-1], self.text("#warnings"))
        self.assertTrue(self.browser.pdf().startswith(b"%PDF"))
        self.assertEqual([text for text in warnings if f": {text}" not in self.text("#warnings")], [])

    def test_many_results_are_paged_and_filtered(self):
        self.show([made_up.matmul(size, size * 1e8) for size in range(1, 201)])
        self.assertIn("the first 30 of 200 rows", self.chart("Arithmetic, FLOP/s").notes)
        self.browser.evaluate("document.querySelector('#throughput-1 .more').click()")
        self.charts = read_charts(self.browser)
        self.assert_bars("Arithmetic, FLOP/s", [size * 1e8 for size in range(1, 201)])
        self.browser.evaluate("""new Promise(done => {
            new MutationObserver(() => done()).observe(document.querySelector('main'), {childList: true});
            Object.assign(document.querySelector('input'), {value: 'MATMUL 177x'}).dispatchEvent(new Event('input'));
          })""")
        self.charts = read_charts(self.browser)
        self.assert_bars("Arithmetic, FLOP/s", [177e8])

    def test_a_real_run_draws_what_its_json_holds(self):
        self.flopwatch("matmul", "32x32x32", "--threads", "1", "--max-time", "0.1", "--no-roofline", "--json", "run.json",
                       "--html", self.page.name)
        self.open()
        result, = json.loads((self.folder / "run.json").read_text())["results"]
        self.assert_bars("Arithmetic, FLOP/s", [result["flops_per_second"]])


if __name__ == "__main__":
    if not find_browser():
        print("there is no Chromium; install it, or name one in FLOPWATCH_BROWSER")
        sys.exit(1 if os.environ.get("FLOPWATCH_REQUIRE_BROWSER") == "1" else 77)
    Report.command = Path(sys.argv.pop(1)).resolve()
    unittest.main()
