/** Uses DSH's web profile as a person would: `node dsh-web.ts CHROMIUM URL SCENE`. Prints a whole aside, and all that its pane got. */

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, url = "", scene] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ locale: "en-US" });
page.setDefaultTimeout(30_000);
page.on("response", async (response) => {
  if (response.url().includes("sidewire")) console.log(await response.text().catch(() => ""));
});
const button = (name: string | RegExp) => page.getByRole("button", { name }).first();
const pane = page.getByRole("region", { name: "Aside" });
const press = (name: string) => pane.getByRole("button", { name, exact: true }).click();
const shows = (text: string | RegExp) => pane.getByText(text).last().waitFor();

const composer = page.locator("textarea:not(.sidewire-aside *)").first();

async function say(text: string): Promise<void> {
  await composer.click();
  await composer.pressSequentially(text);
  await composer.press("Enter");
}

async function prompt(text: string, reply: string): Promise<void> {
  await say(text);
  await page.getByText(reply).first().waitFor();
}

async function followUp(text: string): Promise<void> {
  await pane.getByRole("textbox").fill(text);
  await pane.getByRole("textbox").press("Enter");
}

async function wholeAside(): Promise<void> {
  await say("/aside Why did you read that file?");
  await shows("To summarise it.");
  await shows("cacheable");
  console.log(await pane.innerText());
}

async function everything(): Promise<void> {
  await prompt("Summarise notes.txt", "All read.");
  await wholeAside();

  await say("/Aside Why did you read that file?");
  await page.getByText("Not sent.").waitFor();
  await composer.clear();
  await say("/aside --follow Draw it");
  await shows("/heron.png");
  await shows("To summarise it.");
  assert.equal(await pane.locator("img").count(), 0);

  // The model never ends this reply.
  await followUp("Speak slowly <img src=x>");
  await shows(/^Slowly/);
  await prompt("Look it up", "Done.");
  await page.reload();
  await shows("Speak slowly <img src=x>");
  await shows("replying…");
  assert.equal(await pane.locator("img").count(), 0);
  await press("Stop");
  await shows("(stopped)");
  await press("Close");
  await pane.waitFor({ state: "detached" });
  await say("/aside ");
  await shows("(stopped)");

  await say("/aside Peek inside");
  await press("Once");
  await shows("The door is green.");
  await press("Send back");
  await shows("Sent back.");
  await prompt("Go on", "Going on.");
}

try {
  await page.goto(url);
  await button("Continue").click();
  await button("Choose workspace").click();
  await page.getByText("project").click();
  await button(/^Open$/).click();
  await page.getByPlaceholder("Describe what you want to build").waitFor();
  if (scene === "everything") await everything();
  else await prompt("Summarise notes.txt", "Quill").then(wholeAside);
} catch (error) {
  console.error(await page.locator("body").ariaSnapshot());
  throw error;
} finally {
  await browser.close();
}
