/** Whether an error's `code` says that TLS is set up wrongly, which no retry mends. */
export const isTlsFailure = (code: unknown): boolean =>
  /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|EPROTO|ERR_SSL|ERR_TLS/.test(String(code));
