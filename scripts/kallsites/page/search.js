// SPDX-License-Identifier: GPL-2.0
// What a search matches. Letter case and the spaces around words do not count.
"use strict";

// What a pasted frame has beside its names: a log's time, a doubt, and marks of ours.
const NOISE = /^\s*\[\s*[\d.]+\]|\?|\((?:inlined|unloaded)\)/g;
// These are of one build, and the frame may come from another.
const OF_A_BUILD = /\+\s*0x[0-9a-f]*(?:\s*\/\s*0x[0-9a-f]*)?|\S+\.[chs]:\d+|\.(?:isra|constprop|part|cold)(?:\.\d+)?/g;
const SEARCHED = ["title", "what", "module", "holder", "pointers"];

const wordsOf = query => query.toLowerCase().replace(NOISE, " ").split(/[\s;]+/).filter(Boolean);
const namesOf = query => wordsOf(query.toLowerCase().replace(OF_A_BUILD, " "));
let frameTexts;

function withWords(items, words) {
  frameTexts ??= data.frames.map(([rows]) => rows.join(" ").toLowerCase());
  return words.reduce((found, word) => {
    const frames = frameTexts.map(text => text.includes(word));
    return found.filter(entry => entry.stack.some(frame => frames[frame])
      || SEARCHED.some(field => entry[field]?.toLowerCase().includes(word))
      || (entry.fingerprint ?? entry.label) === word);
  }, items);
}

// The sites and groups that match. A number is that of a site or group, if there is one.
function search(query) {
  const [, type, id] = query.match(/^\s*(site|group|g|)\s*#?\s*(\d+)\s*$/i) ?? [];
  if (id) {
    const numbered = entries.filter(entry => entry.id === Number(id) && entry.type.startsWith(type.toLowerCase()));
    if (numbered.length || type) return numbered;
    // It may be the size in a cache's name, or a PID. In a stack it would be part of an offset.
    return entries.filter(entry => `${entry.what} ${entry.holder}`.split(/\D+/).includes(id));
  }
  const found = withWords(entries, wordsOf(query));
  return found.length || !namesOf(query).length ? found : withWords(entries, namesOf(query));
}

function searchHolders(query) {
  const words = wordsOf(query);
  return tables.holder.filter(({holder}) => words.length && words.every(word => holder.toLowerCase().includes(word)));
}
