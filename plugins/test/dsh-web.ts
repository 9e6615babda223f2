/** Uses DSH's web profile as a person would: `node dsh-web.ts CHROMIUM URL`. Prints the page as it shows an aside. */

import { chromium } from "playwright-core";

const [executablePath, url = ""] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ locale: "en-US" });
page.setDefaultTimeout(30_000);
const button = (name: string | RegExp) => page.getByRole("button", { name }).first();

async function say(text: string, reply: string): Promise<void> {
  const editor = page.locator("textarea").first();
  await editor.click();
  await editor.pressSequentially(text);
  await editor.press("Enter");
  await page.getByText(reply).first().waitFor();
}

try {
  await page.goto(url);
  await button("Continue").click();
  await button("Choose workspace").click();
  await page.getByText("project").click();
  await button(/^Open$/).click();
  await page.getByPlaceholder("Describe what you want to build").waitFor();
  await say("Summarise notes.txt", "All read.");
  await say("/aside Why did you read that file?", "To summarise it.");
  console.log(await page.locator("body").innerText());
  await page.getByText("Close", { exact: true }).click();
  await button("Submit").click();
  await say("Look it up", "Done.");
} catch (error) {
  console.error(await page.locator("body").ariaSnapshot());
  throw error;
} finally {
  await browser.close();
}
