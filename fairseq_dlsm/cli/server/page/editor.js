// Typing a correction. Each keystroke is kept as a draft, and leaving the sentence accepts what was typed.

import { previewed } from "./marking.js";
import { $, tell } from "./notices.js";
import { contracted, proposal, spelt } from "./sentence.js";

const PAUSE = 120;
export const MISFIT = "That text would alter the document's markup, such as a link, an emphasis or a cell, or has a character that its encoding lacks. Reword it.";

export class Editor {
  /** What is being corrected: the sentence, the settings of that moment, and the text that the box started with. */
  #open = null;
  #accepting = Promise.resolve();
  #previewing = new AbortController();

  /** `saved` is called with a sentence whose correction was accepted by Enter. */
  constructor(review, saved) {
    this.review = review;
    this.#show(null);
    $("correction").oninput = () => {
      review.keepDraft(this.#open.sentence, $("correction").value, this.#open.settings);
      this.#preview(PAUSE);
    };
    $("correction").onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      $(event.key === "Enter" ? "save" : "cancel").click();
    };
    $("cancel").onclick = () => {
      review.keepDraft(this.#open.sentence, undefined, this.#open.settings);
      this.#show(null);
    };
    $("correction-form").onsubmit = async (event) => {
      event.preventDefault();
      const [open, typed] = [this.#open, $("correction").value];
      await this.#accept(open, typed);
      if (this.#open !== open || $("correction").value !== typed) return;
      this.#show(null);
      saved(open.sentence);
    };
  }

  start(sentence) {
    const untouched = spelt(sentence, proposal(sentence));
    $("correction").value = untouched;
    this.#show({ sentence, settings: this.review.file.settings, untouched: $("correction").value });
    $("correction").value = sentence.draft ?? untouched;
    this.#preview(0);
  }

  /** Close the box, and accept what was typed. If that does not fit, it stays as a draft. */
  leave() {
    const [open, typed] = [this.#open, $("correction").value];
    this.#show(null);
    if (open && typed === open.untouched) this.review.keepDraft(open.sentence, undefined, open.settings);
    else if (open)
      this.#accept(open, typed).catch((error) => tell(`Your correction of ${this.review.unit.toLowerCase()} ${open.sentence.line} is kept as a draft. ${error.message}`));
    return this.#accepting;
  }

  #accept(open, typed) {
    const { sentence, settings } = open;
    const accepting = this.#accepting.then(async () => {
      if (open.accepted === typed) return;
      const text = contracted(sentence, typed);
      if (!text) throw new Error("A sentence cannot be left empty.");
      if (!(await this.review.fits(sentence, text))) throw new Error(MISFIT);
      open.accepted = typed;
      this.review.decide([sentence], () => text, settings);
      if (this.#open?.sentence !== sentence || $("correction").value === typed) this.review.keepDraft(sentence, undefined, settings);
    });
    this.#accepting = accepting.catch(() => {});
    return accepting;
  }

  #show(open) {
    this.#open = open;
    this.#previewing.abort();
    $("detail").classList.toggle("correcting", Boolean(open));
    $("correction-form").hidden = !open;
    $("preview").hidden = true;
    $("correction")[open ? "focus" : "blur"]();
  }

  /** Show where the links and emphasis would go. */
  async #preview(delay) {
    this.#previewing.abort();
    const [{ signal }, { sentence }] = [(this.#previewing = new AbortController()), this.#open];
    if (!sentence.marks?.length) return;
    await new Promise((resolve) => setTimeout(resolve, delay));
    let nodes;
    try {
      const text = contracted(sentence, $("correction").value);
      if (!(await this.review.fits(sentence, text, signal))) throw new Error(MISFIT);
      nodes = previewed(sentence, text, this.review.marksOf(sentence, text));
    } catch (error) {
      nodes = error.message;
    }
    if (signal.aborted) return;
    $("preview").className = Array.isArray(nodes) ? "" : "refused";
    $("preview").replaceChildren(...[nodes].flat());
    $("preview").hidden = false;
  }
}
