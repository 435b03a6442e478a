import './set-up.js';
import { pathToFileURL } from 'node:url';
import { MAIN } from './checkout.js';

const words = process.argv.slice(2);
if (words.length === 0) {
  const { runDemo } = await import('../demo/demo.js');
  await runDemo(MAIN);
} else {
  // npm has moved to the checkout, and the user's paths are from where they typed the command.
  process.chdir(process.env.INIT_CWD ?? '.');
  // The program runs in this very process, so signals and the exit code are its own.
  process.argv = [process.execPath, MAIN, 'run', ...words];
  await import(pathToFileURL(MAIN).href);
}
