// Elements, colours and text, from which charts are made.

// Light, then dark. The series stay apart with the common kinds of colour blindness.
const palette = {
  paper: ['#ffffff', '#191c22'], ink: ['#1c2129', '#e7eaef'], faint: ['#596372', '#a2abb9'],
  grid: ['#e4e7ec', '#2e333d'], neutral: ['#b3bac5', '#5d6675'], caution: ['#9a4a00', '#f2b163'],
  series0: ['#3478c6', '#5b9de6'], series1: ['#e08a1e', '#e9a244'], series2: ['#1c9c7c', '#3dbb9a'],
  series3: ['#c9598f', '#dd83b0'], series4: ['#7a62c9', '#a18de6'], series5: ['#55b4d9', '#86cfea'],
  series6: ['#c2452d', '#e4715b'], series7: ['#8a8f2a', '#b4b950'],
};
const seriesCount = 8;
const seriesColor = number => `series${number % seriesCount}`;
const fontFamily = 'system-ui, "Segoe UI", Roboto, Helvetica, Arial, sans-serif';
const svgNamespace = 'http://www.w3.org/2000/svg';

// A shape has its light colour as an attribute, which every program reads, and these rules make it dark.
function darkRules() {
  const rules = Object.entries(palette).map(
      ([name, [, dark]]) => `.fill-${name}{fill:${dark}}.stroke-${name}{stroke:${dark}}`);
  return `@media screen and (prefers-color-scheme:dark){${rules.join('')}}`;
}

// Spells out what XML forbids, and the marks that would reverse the figures behind a name.
function printable(text) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
  return String(text).replace(/[\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069\ufffe\uffff\ud800-\udfff]/gu, character => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, '0')}` : `\\u${code}`;
  });
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, typeof value === 'number' ? +value.toFixed(2) : printable(value));
  }
  for (const child of children.flat().filter(Boolean)) node.append(child instanceof Node ? child : printable(child));
  return node;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

// `fill` and `stroke` name colours of the palette, and `role` says what the shape stands for.
function shape(tag, {fill, stroke, role, ...attributes} = {}, ...children) {
  const classes = joined([role, fill && `fill-${fill}`, stroke && `stroke-${stroke}`], ' ');
  const paint = {fill: fill ? palette[fill][0] : stroke && 'none', stroke: stroke && palette[stroke][0]};
  return filled(document.createElementNS(svgNamespace, tag), {...attributes, ...paint, class: classes || undefined}, children);
}

const line = (x1, y1, x2, y2, stroke, more) => shape('line', {x1, y1, x2, y2, stroke, ...more});
const tooltip = text => text && shape('title', {}, text);

function label(text, x, y, {size = 12, bold, anchor, fill = 'ink', role} = {}) {
  return shape('text', {x, y, fill, role, 'font-size': size, 'font-weight': bold ? 600 : undefined,
                        'text-anchor': anchor}, text);
}

const ruler = document.createElement('canvas').getContext('2d');

function textWidth(text, {size = 12, bold} = {}) {
  const font = `${bold ? 600 : 400} ${size}px ${fontFamily}`;
  if (ruler.lastFont !== font) ruler.font = ruler.lastFont = font;
  return ruler.measureText(printable(text)).width;
}

// Breaks at spaces, and inside a word that is wider than a line. What passes `most` lines is cut.
function wrapped(text, width, style = {}, most = 4) {
  const lines = [];
  let rest = [...text.slice(0, 400 * most)];
  while (rest.length > 0 && lines.length < most) {
    let fits = rest.length;
    if (textWidth(rest.join(''), style) > width) {
      fits = 1;
      for (let beyond = rest.length; beyond - fits > 1;) {
        const middle = (fits + beyond) >> 1;
        if (textWidth(rest.slice(0, middle).join(''), style) <= width) fits = middle; else beyond = middle;
      }
      const space = rest.lastIndexOf(' ', fits);
      if (lines.length === most - 1) return [...lines, `${rest.slice(0, Math.max(1, fits - 2)).join('')}\u2026`];
      if (space > 0) fits = space;
    }
    lines.push(rest.slice(0, fits).join(''));
    rest = rest.slice(rest[fits] === ' ' ? fits + 1 : fits);
  }
  return lines;
}

// A drawing that grows downwards.
class Sheet {
  constructor(width) {
    this.width = width;
    this.y = 0;
    this.root = shape('g');
  }

  add(...shapes) {
    this.root.append(...shapes);
  }

  paragraph(text, style = {}, most = 4, parent = this.root) {
    const size = style.size ?? 12;
    const lines = wrapped(text, this.width, style, most);
    parent.append(shape('g', {role: style.role}, lines.map(
        (part, i) => label(part, 0, this.y + size + i * (size + 4), {...style, role: undefined}))));
    this.y += lines.length * (size + 4);
  }

  // Each entry has a text, and a colour or a function that draws its sign around a point.
  legend(entries) {
    let x = 0;
    for (const {text, color, sign} of entries) {
      const lines = wrapped(text, this.width - 22, {}, 3);
      const width = 22 + highest([0, ...lines.map(part => textWidth(part))]);
      if (x > 0 && x + width > this.width) [x, this.y] = [0, this.y + 19];
      this.add(shape('g', {role: 'legend'},
          sign?.(x + 8, this.y + 8) ?? shape('rect', {x: x + 3, y: this.y + 3, width: 11, height: 11, rx: 2, fill: color}),
          lines.map((part, i) => label(part, x + 21, this.y + 12.5 + 16 * i))));
      this.y += 16 * Math.max(0, lines.length - 1);
      x = lines.length > 1 ? this.width : x + width + 16;
    }
    if (entries.length > 0) this.y += 25;
  }
}
