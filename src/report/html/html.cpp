#include "report/html/html.h"

#include <absl/strings/str_replace.h>

#include <array>

namespace hotrow {
namespace {

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2128; --faint: #5c6672; --rule: #e0e3e8; --warn: #fff4d6 }
@media (prefers-color-scheme: dark) { :root { --page: #14171b; --card: #1e2228; --ink: #e4e7eb; --faint: #9aa4b0; --rule: #343a43; --warn: #40351a } }
body { margin: 0 auto; padding: 16px; max-width: 1400px; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif }
h1 { font-size: 20px; margin: 0 0 12px } h2 { font-size: 15px; margin: 0 }
.cards { display: grid; gap: 12px; margin-top: 12px; grid-template-columns: repeat(auto-fit, minmax(min(100%, 400px), 1fr)) }
section { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 12px 16px; min-width: 0 }
section div.content { max-height: 440px; overflow: auto }
p { margin: 2px 0 8px } .faint, th { color: var(--faint) }
.warning { background: var(--warn); border-radius: 6px; padding: 8px 12px; margin: 8px 0 0; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 3px 12px 3px 0; border-bottom: 1px solid var(--rule); font-weight: normal; vertical-align: top }
.number { text-align: right; white-space: nowrap } .long { overflow-wrap: anywhere; min-width: 7em } .differs { font-weight: 600 }
.swatch { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 6px }
.bars { width: 55% } .bar { white-space: nowrap; font-size: 12px } .bar span { display: inline-block; height: 9px; margin-right: 6px; border-radius: 2px }
svg { width: 100%; max-height: 400px; display: block } svg text { fill: var(--faint); font-size: 12px }
.grid { stroke: var(--rule) } polyline { fill: none; stroke-width: 1.8; stroke-linejoin: round } .dashed { stroke-dasharray: 5 4 }
)";

}  // namespace

std::string Html::inserted(std::string_view text) {
  return absl::StrReplaceAll(
      std::string(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string colour_of(size_t run) {
  // Okabe and Ito's, which colour-blind readers can tell apart.
  constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73",
                                   "#cc79a7", "#e69f00", "#56b4e9"};
  return run < kColours.size() ? kColours[run] : fmt::format("hsl({} 55% 50%)", run * 137 % 360);
}

Html swatch(size_t run) {
  return Html(R"(<span class="swatch" style="background:{}"></span>)", colour_of(run));
}

Html card(std::string_view title, std::string_view remark, const Html& content,
          std::string_view if_empty) {
  return Html(
      "<section><h2>{}</h2><p class=\"faint\">{}</p><div class=\"content\">{}</div></section>\n",
      title, content.empty() ? if_empty : remark, content);
}

std::string whole_page(std::string_view title, const Html& body) {
  return Html(R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
              title, kStyle, body)
      .markup();
}

}  // namespace hotrow
