import { build } from './checkout.js';

build();
