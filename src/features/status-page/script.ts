/**
 * What runs in the browser. The agent renders the whole page, so this only fetches it again and swaps in the parts that
 * have changed, which leaves the reader's place and selection alone. A hidden tab asks for nothing.
 */
export const SCRIPT = `
const lost = document.getElementById('lost');
let heardAt = new Date();

async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(2500) });
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  for (const part of document.querySelectorAll('main > [id]')) {
    // This throws if something other than the agent has answered.
    const { innerHTML } = page.getElementById(part.id);
    if (part.innerHTML !== innerHTML) part.innerHTML = innerHTML;
  }
  document.title = page.title;
  heardAt = new Date();
}

async function keepUpdating() {
  if (!document.hidden) {
    lost.hidden = await update().then(() => true, () => false);
    if (!lost.hidden) {
      document.title = 'Out of reach';
      lost.querySelector('time').textContent = heardAt.toLocaleTimeString();
    }
  }
  setTimeout(keepUpdating, 500);
}

setTimeout(keepUpdating, 500);
`;
