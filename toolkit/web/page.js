// Draws status.json. Whatever it holds enters the page as a text node, and never as markup.
"use strict";

const STEP_SECONDS = 30;
const STEPS = 120;
const SVG = "http://www.w3.org/2000/svg";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.flat().filter(Boolean));
  return made;
}

const number = (count) => count.toLocaleString("en", { maximumFractionDigits: count < 10 ? 2 : 0 });
const withCommands = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", "", part) : part));
const line = (text, ...rest) => element("p", "", withCommands(text), rest);
const list = (texts) => texts.length && element("ul", "", texts.map((text) => element("li", "", withCommands(text))));
const bar = (value, max) => Object.assign(document.createElement("progress"), { max: max || 1, value });

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// Both have the oldest step first.
function lastHour(entity) {
  const rates = Array(STEPS).fill(0);
  const lags = Array(STEPS).fill(0);
  for (const step of entity.last_hour) {
    const place = STEPS - 1 - step.seconds_ago / STEP_SECONDS;
    rates[place] = step.documents / STEP_SECONDS;
    lags[place] = step.lag_seconds;
  }
  lags[STEPS - 1] = Math.max(lags[STEPS - 1], entity.lag_seconds);
  // A change that has waited ten minutes was waiting nine minutes ago too, even if no poller was there to say so.
  for (let place = STEPS - 1; place > 0; place--) {
    lags[place - 1] = Math.max(lags[place - 1], lags[place] - STEP_SECONDS);
  }
  return { rates, lags };
}

function chart(kind, title, values, show) {
  const highest = Math.max(...values);
  const caption = `${title}, at most ${show(highest)}`;
  const columns = values.map((value, place) => {
    const height = value && Math.max((100 * value) / highest, 3);
    return `M${place} 100v${-height}h1v${height}z`;
  });
  const drawing = document.createElementNS(SVG, "svg");
  const attributes = { viewBox: `0 0 ${STEPS} 100`, preserveAspectRatio: "none", role: "img", "aria-label": caption };
  Object.entries(attributes).forEach(([name, value]) => drawing.setAttribute(name, value));
  drawing.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", columns.join(""));
  const ends = element("div", "ends quiet", element("span", "", "an hour ago"), element("span", "", "now"));
  return element("figure", kind, element("figcaption", "", caption), drawing, ends);
}

function standing(entity, hasProblem) {
  if (entity.is_paused) return ["unsure", "paused"];
  if (hasProblem) return ["bad", "needs attention"];
  return entity.is_verified ? ["good", "verified"] : ["unsure", "not verified"];
}

function fillLine(fill) {
  const state = fill.is_running ? "is running" : `was interrupted. Run \`toolkit ${fill.job} --resume\``;
  const soFar = `${number(fill.documents)} of ${number(fill.total)} documents`;
  return line(`A ${fill.job} (${soFar}) ${state}.`, bar(fill.documents, fill.total));
}

function auditLine(entity) {
  if (entity.audited === null) return element("p", "quiet", "The audit has not begun.");
  const examples = entity.repaired ? `, most recently ids ${entity.repaired_ids.join(", ")}` : "";
  const text = `The audit's latest pass has compared ${number(entity.audited)}. It has repaired ${number(entity.repaired)}`;
  return element("p", "quiet", `${text}${examples}.`);
}

function entityCard(name, entity, problems) {
  const [tone, word] = standing(entity, problems.some((problem) => problem.entity === name));
  const { rates, lags } = lastHour(entity);
  const figures = [
    ["Lag", (entity.lag_is_estimate ? "~" : "") + duration(entity.lag_seconds)],
    ["Waiting", number(entity.pending + entity.processing) + (entity.is_capped ? "+" : "")],
    ["Retrying", number(entity.retrying), entity.retrying && "unsure"],
    ["Dead letters", number(entity.dead_letters), entity.dead_letters && "bad"],
    ["Documents", entity.documents === null ? "–" : number(entity.documents)],
  ];
  const causes = Object.entries(entity.dead_letter_causes).map(([cause, rows]) => `${number(rows)} × ${cause}`);
  return element("section", "entity",
    element("h2", "", name, element("small", tone, word)),
    element("dl", "", figures.map(([label, value, itsTone]) =>
      element("div", itsTone || "", element("dt", "", label), element("dd", "", value)))),
    element("div", "charts",
      chart("lag", "Lag", lags, duration),
      chart("rate", "Documents a second", rates, number)),
    entity.fills.map(fillLine),
    entity.dead_letters && line("Once their causes are mended, run `toolkit deadletters --retry`:"),
    list(causes),
    auditLine(entity));
}

function pollerText(poller) {
  const role = poller.is_shared && poller.is_leader ? ", the leader," : "";
  const heard = `was heard from ${duration(poller.heartbeat_age_seconds)} ago.`;
  const differs = poller.differs_in.length ? ` Its config differs in ${poller.differs_in.join(", ")}.` : "";
  const troubles = Object.keys(poller.troubles).map((name) => ` It cannot work on ${name}.`);
  return `Process ${poller.pid} on ${poller.host}${role} ${heard}${differs}${troubles.join("")}`;
}

function pollersCard(status) {
  const none = line(status.poller.is_running ? "A worker holds the lock." : "None is running.");
  return element("section", "whole-row", element("h2", "", "Pollers"), list(status.pollers.map(pollerText)) || none);
}

// What has not changed is left alone, so that it can be selected and copied.
function show(id, ...children) {
  const place = document.getElementById(id);
  const fresh = element("div", "", ...children);
  if (fresh.innerHTML !== place.innerHTML) place.replaceChildren(...fresh.childNodes);
}

function showVerdict(tone, verdict, advice) {
  document.title = `${verdict.replaceAll("`", "")} · Search index`;
  document.getElementById("verdict").className = tone;
  show("verdict", element("h1", "", withCommands(verdict)), list(advice));
}

function draw({ status, age_seconds: age }) {
  const entities = Object.entries(status.entities ?? {});
  const advice = status.problems.map(({ entity, reason }) => (entity ? `${entity}: ${reason}` : reason));
  if (entities.some(([, entity]) => entity.dead_letters)) advice.push("Some changes are parked. See `toolkit deadletters`.");
  const isAtEase = status.healthy && status.poller.is_running && !advice.length;
  showVerdict(isAtEase ? "good" : status.healthy ? "unsure" : "bad", status.verdict, advice);
  show("details", entities.map(([name, entity]) => entityCard(name, entity, status.problems)),
    status.pollers && pollersCard(status));
  show("age", `Read ${duration(age)} ago. The page updates itself.`);
}

async function keepUpdating() {
  try {
    const reply = await fetch("status.json", { signal: AbortSignal.timeout(60_000) });
    draw(await reply.json());
  } catch {
    showVerdict("bad", "Unknown", ["This page has lost its server. Check that `toolkit status --serve` is running."]);
    show("details");
    show("age");
  }
  setTimeout(keepUpdating, 2000);
}

keepUpdating();
