type Tags = HTMLElementTagNameMap;

export function byId<Found extends HTMLElement = HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

/** Strings become text nodes, so a label can never be markup. */
export function element<Tag extends keyof Tags>(
  tag: Tag,
  properties: Partial<Tags[Tag]> = {},
  ...children: (Node | string)[]
): Tags[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that it can be selected and is not read aloud again. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Leaves equal content alone, for the same reasons. Not for what has listeners or state. */
export function setContent(target: HTMLElement, ...children: Node[]): void {
  if (children.length !== target.childNodes.length) return target.replaceChildren(...children);
  for (const [index, old] of [...target.childNodes].entries())
    if (!old.isEqualNode(children[index])) old.replaceWith(children[index]);
}

/** Moves no child that is in its place, as that would take the focus from it. */
export function arrange(parent: HTMLElement, children: HTMLElement[]): void {
  for (const old of [...parent.children]) if (!children.includes(old as HTMLElement)) old.remove();
  for (const [index, child] of children.entries())
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
}

/** Locks `controls` while the action runs, and shows in `outcome` what it returned or threw. */
export async function perform(
  controls: HTMLFieldSetElement,
  outcome: HTMLElement,
  action: () => Promise<string>,
): Promise<void> {
  const show = (className: string, textContent: string) => Object.assign(outcome, { className, textContent });
  const focused = document.activeElement as HTMLElement | null;
  controls.disabled = true;
  show('quiet', 'Working…');
  try {
    show('success', await action());
  } catch (error) {
    show('failure', (error as Error).message);
  }
  controls.disabled = false;
  if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
}
