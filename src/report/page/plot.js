// A canvas with an axis that the mouse and the keys zoom and pan. Plots with one View move
// together.
/* exported colourOf, Plot, View, firstAfter */

const GUTTER = 150;  // pixels for labels, left of the plot
const AXIS = 22;

const COLOURS = [
    '#4c78c8', '#e08a3c', '#4aa070', '#a070c0', '#c8b040', '#40a8b8', '#d070a0', '#90a848',
    '#b08060', '#9098a4'
];

/** @param {number} index */
function colourOf(index) {
    return COLOURS[index % COLOURS.length];
}

/**
 * The first place in ordered values that has one above `limit`, or their number.
 * @param {ArrayLike<number>} values
 * @param {number} limit
 */
function firstAfter(values, limit) {
    let [low, high] = [0, values.length];
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (values[middle] > limit)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

class View {
    /** @param {boolean} isTime or else the axis counts */
    constructor(isTime) {
        this.isTime = isTime;
        this.whole = 1;
        this.start = 0;
        this.span = 1;
        /** @type {Plot[]} */
        this.plots = [];
    }

    /** @param {number} end */
    cover(end) {
        this.span = this.whole = Math.max(this.whole, this.isTime ? end * 1.01 : end + 1);
    }

    /**
     * @param {number} start
     * @param {number} span
     */
    show(start, span) {
        this.span = Math.min(Math.max(span, this.isTime ? 100 : 4), this.whole);
        this.start = Math.min(Math.max(start, 0), this.whole - this.span);
        for (const plot of this.plots) plot.draw();
    }

    /** @param {number} factor above 1 to come closer */
    zoom(factor, fixed = 0.5) {
        const span = Math.max(this.span / factor, this.isTime ? 100 : 4);
        this.show(this.start + (this.span - span) * fixed, span);
    }

    /** @param {number} value */
    label(value) {
        const digits = Math.ceil(Math.log10(Math.max(value / this.span, 1))) + 3;
        return this.isTime ? duration(value, Math.min(digits, 16)) : number(Math.round(value));
    }
}

class Plot {
    /**
     * @param {View} view
     * @param {string} name
     * @param {number} height below the axis
     * @param {(plot: Plot) => void} paint
     * @param {(time: number, y: number) => void} pick
     */
    constructor(view, name, height, paint, pick) {
        this.view = view;
        this.height = height;
        this.paint = paint;
        this.canvas = make('canvas', '');
        this.canvas.tabIndex = 0;
        this.canvas.style.height = `${height + AXIS}px`;
        this.canvas.setAttribute('aria-label', name);
        this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
        this.width = 1;
        this.ink = '';
        this.range = make('span', 'range faint');
        this.element = make(
            'div', 'plot',
            make(
                'div', 'tools', button('Zoom in', () => view.zoom(2)),
                button('Zoom out', () => view.zoom(0.5)),
                button('Whole run', () => view.show(0, view.whole)), this.range),
            make('div', 'scrolls', this.canvas));
        view.plots.push(this);
        this.listen(pick);
        new ResizeObserver(() => this.draw()).observe(this.canvas);
    }

    /** @param {number} time */
    x(time) {
        return GUTTER + (time - this.view.start) / this.view.span * this.width;
    }

    /** @param {number} x */
    time(x) {
        return this.view.start + (x - GUTTER) / this.width * this.view.span;
    }

    /**
     * Writes left of the plot.
     * @param {string} text
     * @param {number} y
     */
    label(text, y) {
        this.pen.fillStyle = this.ink;
        this.pen.textAlign = 'right';
        this.pen.fillText(text, GUTTER - 8, y, GUTTER - 10);
        this.pen.textAlign = 'left';
    }

    /** @param {(time: number, y: number) => void} pick */
    listen(pick) {
        const {canvas, view} = this;
        let [dragged, last] = [0, 0];
        canvas.addEventListener('wheel', (event) => {
            if (event.offsetX < GUTTER || (event.deltaY > 0 && view.span === view.whole)) return;
            event.preventDefault();
            view.show(view.start + event.deltaX / this.width * view.span, view.span);
            view.zoom(
                2 ** (-event.deltaY / (event.deltaMode ? 6 : 200)),
                (event.offsetX - GUTTER) / this.width);
        }, {passive: false});
        canvas.addEventListener('pointerdown', (event) => {
            [dragged, last] = [0, event.clientX];
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener('pointermove', (event) => {
            if (!canvas.hasPointerCapture(event.pointerId)) return;
            view.show(view.start - (event.clientX - last) / this.width * view.span, view.span);
            [dragged, last] = [dragged + Math.abs(event.clientX - last), event.clientX];
        });
        canvas.addEventListener('click', (event) => {
            if (dragged < 4 && event.offsetX >= GUTTER)
                pick(this.time(event.offsetX), event.offsetY - AXIS);
        });
        canvas.addEventListener('keydown', (event) => {
            const side = ['ArrowLeft', '', 'ArrowRight'].indexOf(event.key);
            if (side >= 0)
                view.show(view.start + (side - 1) * view.span / 4, view.span);
            else if (['+', '=', '-'].includes(event.key) && !event.ctrlKey && !event.metaKey)
                view.zoom(event.key === '-' ? 0.5 : 2);
        });
    }

    drawAxis() {
        const {pen, view} = this;
        const least = Math.max(view.span / this.width * 120, 1);
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find((each) => each * power >= least) || 10);
        pen.fillStyle = this.ink;
        for (let tick = Math.ceil(view.start / step); tick * step < view.start + view.span;
             tick++) {
            pen.globalAlpha = 0.12;
            pen.fillRect(Math.round(this.x(tick * step)), -AXIS, 1, this.height + AXIS);
            pen.globalAlpha = 0.7;
            pen.fillText(view.label(tick * step), this.x(tick * step) + 4, -AXIS / 2);
        }
        pen.globalAlpha = 1;
    }

    draw() {
        const {canvas, pen, view} = this;
        const scale = Math.min(devicePixelRatio, 30000 / (this.height + AXIS));
        canvas.width = canvas.clientWidth * scale;
        canvas.height = (this.height + AXIS) * scale;
        this.width = Math.max(canvas.clientWidth - GUTTER, 1);
        this.ink = getComputedStyle(canvas).color;
        pen.scale(scale, scale);
        pen.translate(0, AXIS);
        pen.font = '12px system-ui, sans-serif';
        pen.textBaseline = 'middle';
        this.drawAxis();
        this.paint(this);
        this.range.textContent =
            `${view.label(view.start)} to ${view.label(view.start + view.span)}`;
    }
}
